# The granularity study for two cores: the same text, arms, tasks and seeds, with a far smaller model and budget.
extends: granularity
name: granularity-small
description: >-
  Characters against subwords and words for a very small Chinese task model. A replication on public data at a
  hundredth of the original budget; the original corpus is private.
needs: about 3 GB of disk, and TOKENSTUDY_CORPORA naming a folder with zh/pretrain and zh/tasks.

arms:
  laya: null

training:
  model: {layers: 2, width: 96, context: 64}
  tokens: 1.5M
  finetune:
    max_steps: 350
    context: {finance_news_topic: 128, filing_price_move: 128}
    double_context: [finance_news_topic]

retrofit:
  encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
  tasks: [forum_sentiment]
  seeds: [0]
  context: 128
  batch: 16
  rate: 0.0001
  max_steps: 160
  max_test_rows: 600
