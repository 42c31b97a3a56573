# Four cells of Table 1 at d = 768, from a random start and with one small budget, for a CPU.
settings:
  recipe: paper-muon
  tokens_per_batch: 1024
  max_steps: 120
  muon_learning_rate: 0.035
  muon_momentum: 0.7
  first_length_limit: 20
  last_length_limit: 24
  eval_strategy: "no"
  save_strategy: "no"
cells:
  One layer: {num_hidden_layers: 1}
  Two layers: {num_hidden_layers: 2}
  Three layers: {num_hidden_layers: 3}
  Two layers, m of 1: {num_hidden_layers: 2, multiplier: 1}
