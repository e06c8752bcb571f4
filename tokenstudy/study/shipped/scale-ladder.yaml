# How far can each cheap instrument be trusted? Twelve arms are trained on three rungs, and every instrument is held
# against the pairs that the top rung separates.
name: scale-ladder
description: Tokens, Rényi efficiency, the screen and small models, judged by larger models of English, Polish and LaTeX.
needs: A GPU, about 20 GB of disk, the hub, and the `science` extra.

corpora:
  english:
    hub: DKYoon/SlimPajama-6B
    revision: b5f90f419b7489cdba26fdbc8c022fcb5562f968
    files: data/train-*.parquet
    max_bytes: 300MB
  polish:
    hub: epfml/FineWeb2-HQ
    revision: c0c06e94fd3a44ae9e802b2b0fc533817601eb5e
    files: pol_Latn/*.parquet
    max_bytes: 300MB
  latex:
    hub: EleutherAI/proof-pile-2
    revision: 901a9273a770e9d4138c5ddd91802f9c5c6cdc4b
    files: arxiv/train/arXiv_000.jsonl.zst
    max_bytes: 100MB

train: {mix: [english, polish, latex], bytes: 210MB, order: spread}
near_duplicates: group

arms:
  bytes: {kind: byte-bpe, vocab_size: [4000, 16000, 32000, 64000]}
  gpt2-pattern: {kind: byte-bpe, vocab_size: 16000, pattern: gpt2}
  markers: {kind: byte-bpe, vocab_size: 16000, markers: true}
  bpe: {kind: bpe, vocab_size: 16000}
  unigram: {kind: unigram, vocab_size: [16000, 32000]}
  words: {kind: word, segmenter: words, vocab_size: 16000, unknown: chars}
  english-only: {kind: byte-bpe, vocab_size: 16000, train: {mix: [english], bytes: 210MB, order: spread}}
  mostly-polish: {kind: byte-bpe, vocab_size: 16000, train: {mix: {english: 1, polish: 8, latex: 1}, bytes: 210MB, order: spread}}

atlas: {corpora: [held-out], baseline: bytes-16000}
screen: {order: [2, 3, 4, 5]}

training:
  objective: causal
  model: {layers: 2, width: 96, context: 256}
  tokens: 3M
  budgets: [equal-text]
  pretrain_seeds: [0, 1, 2]
  ladder:
    - {model: {layers: 4, width: 192}, tokens: 10M}
    - {model: {layers: 6, width: 384}, tokens: 40M}

# Each figure is the share of those pairs that an instrument orders rightly. A coin gets half.
hypotheses:
  tokens:
    statement: Fewer tokens are a poor guide to a better model.
    endpoints: {share: {measure: agreement, figures: [tokens]}}
    confirmed: {share: {below: 0.8}}
  renyi:
    statement: So is a higher Rényi efficiency.
    endpoints: {share: {measure: agreement, figures: [renyi-efficiency]}}
    confirmed: {share: {below: 0.8}}
  screen:
    statement: The screen at order 3 reaches the 80% that small models reach when they choose data.
    endpoints: {share: {measure: agreement, figures: [screen-3]}}
    confirmed: {share: {at_least: 0.8}}
    partial: {share: {at_least: 0.7}}
  high-orders:
    statement: So do the orders 4 and 5.
    endpoints: {share: {measure: agreement, figures: [screen-4, screen-5]}}
    confirmed: {share: {at_least: 0.8}}
    partial: {share: {at_least: 0.7}}
  low-order:
    statement: Order 2 rewards long tokens, and does not.
    endpoints: {share: {measure: agreement, figures: [screen-2]}}
    confirmed: {share: {below: 0.8}}
  small-models:
    statement: The smallest models reach 80%.
    endpoints: {share: {measure: agreement, figures: [rung-0]}}
    confirmed: {share: {at_least: 0.8}}
    partial: {share: {at_least: 0.7}}
