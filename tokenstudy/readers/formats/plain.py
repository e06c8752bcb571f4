"""Running text, cut into documents by line, paragraph, file or docstring."""

import ast
import warnings
from collections.abc import Iterable, Iterator

from tokenstudy.readers.columns import TEXT, Columns
from tokenstudy.readers.decoding import MAX_DOCUMENT_CHARACTERS, NotTextError, Text, too_long
from tokenstudy.readers.opening import InputFile
from tokenstudy.study.sources import DocumentUnit

Documents = Iterator[tuple[int, str]]  # each with the line that it starts on


def plain_table(text: Text, unit: DocumentUnit) -> Columns:
    documents: Documents
    if unit == "line":
        documents = enumerate(text.lines(), 1)
    elif unit == "paragraph":
        documents = paragraphs(text.file, text.lines())
    elif unit == "file":
        documents = iter([(1, _whole(text))])
    else:
        documents = _docstrings(text)
    return Columns(
        text.file, [TEXT], lambda positions: ((line, [each] * len(positions)) for line, each in documents), plain=True
    )


def paragraphs(file: InputFile, lines: Iterable[str]) -> Documents:
    """Runs of lines between blank ones, with their indentation and inner line breaks."""
    held: list[str] = []
    start = length = 0
    for number, line in enumerate(lines, 1):
        if line and not line.isspace():
            start = start if held else number
            held.append(line)
            length += len(line) + 1
            if length > MAX_DOCUMENT_CHARACTERS:
                raise too_long(file, start)
        elif held:
            yield start, "\n".join(held)
            held, length = [], 0
    if held:
        yield start, "\n".join(held)


def _whole(text: Text) -> str:
    chunks, length = [], 0
    for chunk in text.chunks():
        chunks.append(chunk)
        length += len(chunk)
        if length > MAX_DOCUMENT_CHARACTERS:
            raise too_long(text.file, 1)
    return "".join(chunks)


def _docstrings(text: Text) -> Documents:
    """As `help()` shows them: without the indentation that they share with their code."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about escapes in the file's own strings
            module = ast.parse(_whole(text))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise NotTextError(
            f"{text.file.place}, line {getattr(error, 'lineno', None) or 1}: this is not valid Python, "
            "so it has no docstrings. Choose another `document`."
        ) from error
    owners = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
    nodes = (node for node in ast.walk(module) if isinstance(node, owners))
    return iter(sorted((node.body[0].lineno, found) for node in nodes if (found := ast.get_docstring(node))))
