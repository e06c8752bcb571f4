# The scale ladder for two cores: the same kinds of arm and the same hypotheses, with far smaller models and text.
extends: scale-ladder
name: scale-ladder-small
needs: TOKENSTUDY_CORPORA naming a folder with science/train/{en_prose,pl_prose,latex}.jsonl.gz.

corpora:
  english: {path: "${TOKENSTUDY_CORPORA}/science/train/en_prose.jsonl.gz"}
  polish: {path: "${TOKENSTUDY_CORPORA}/science/train/pl_prose.jsonl.gz"}
  latex: {path: "${TOKENSTUDY_CORPORA}/science/train/latex.jsonl.gz"}

train: {bytes: 2600kB}
held_out: {share: 0.05, max_bytes: 80kB}

arms:
  bytes: {kind: byte-bpe, vocab_size: [600, 2000, 4000, 8000]}
  gpt2-pattern: {kind: byte-bpe, vocab_size: 2000, pattern: gpt2}
  markers: {kind: byte-bpe, vocab_size: 2000, markers: true}
  bpe: {kind: bpe, vocab_size: 2000}
  unigram: {kind: unigram, vocab_size: [2000, 4000]}
  words: {kind: word, segmenter: words, vocab_size: 2000, unknown: chars}
  english-only: {kind: byte-bpe, vocab_size: 2000, train: {mix: [english], bytes: 2600kB, order: spread}}
  mostly-polish: {kind: byte-bpe, vocab_size: 2000, train: {mix: {english: 1, polish: 8, latex: 1}, bytes: 2600kB, order: spread}}

atlas: {baseline: bytes-2000}

training:
  model: {layers: 1, width: 48, context: 64}
  tokens: 60k
  ladder:
    - {model: {layers: 2, width: 64}, tokens: 210k}
    - {model: {layers: 3, width: 96}, tokens: 720k}
