# The paper's Table 1 from a random start, sized for one large GPU. Start with --dry-run.
settings:
  recipe: paper-muon
  tokens_per_batch: 16384
  max_steps: 1500
  first_length_limit: 48  # a run learns few positions beyond those that it starts with
  last_length_limit: 96
  muon_rank: null  # on a GPU, whole matrices cost less than finding their strongest directions
  logging_steps: 100
  eval_strategy: "no"
  save_strategy: "no"  # a stopped cell still saves a checkpoint
grid:
  num_hidden_layers: [1, 2, 3]
  multiplier: [1, 2, 4, inf]
  hidden_size: [768, 1024, 2048]
