"""Short texts that try a tokenizer's weak spots, so that audits have something to say without a corpus."""

HARD_TEXTS = (
    "Hello World",
    "for x in y:\n    pass",
    "a  b\tc\r\n",
    " leading and trailing ",
    "Zażółć gęślą jaźń, naïve cafe\u0301",
    "ﬁne x² ½ １２３ Ⅳ",
    "1\u00a0000 and \u22125",
    "营收增长12.5%",
    "किताब पढ़ो",
    "مَرْحَبًا بالعالم",
    "안녕하세요 こんにちは สวัสดี",
    "ok 👩‍👩‍👧 𝔘 𠮷 done",
    "zero\u200bwidth soft\u00adhyphen \x00 \ufffd",
    "a<s>b [UNK] <|endoftext|>",
)

# Pairs that mean different things.
CONTRASTS = (
    ("Polish", "polish"),
    ("résumé", "resume"),
    ("x²", "x2"),
    ("if a:\n    b\nc", "if a:\n    b\n    c"),
    ("1,5", "1, 5"),
    ("193.5%", "1935%"),
    ("が", "か"),
    ("कुल", "कल"),
    ("上涨", "下跌"),
    ("🥲", "🫠"),
)
