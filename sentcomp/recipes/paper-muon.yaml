# Any cell of the paper's Table 1, from a random start. See docs/paper.md. Choose the cell with
# --num_hidden_layers (1, 2, 3), --hidden_size (768, 1024, 2048) and --multiplier (1, 2, 4, inf).
num_hidden_layers: 2
hidden_size: 768
multiplier: inf
hidden_dropout_prob: 0.0
attention_probs_dropout_prob: 0.0
num_sampled_tokens: 256

row_length: 128
tokens_per_batch: 1536
length_power: 1.0
short_first: 0.8
first_length_limit: 28
last_length_limit: 56
code_size: 10

max_steps: 750
demo_steps: 10
muon_learning_rate: 0.025
muon_momentum: 0.8
muon_rank: 256
weight_decay: 0.05
learning_rate: 3.0e-3
table_learning_rate: 0.01
projection_learning_rate: 1.0e-3
adam_beta2: 0.98
adam_epsilon: 1.0e-10
max_grad_norm: 0.0
lr_scheduler_type: warmup_stable_decay
warmup_steps: 0.03
decay_fraction: 0.4

logging_steps: 10
eval_strategy: steps
eval_steps: 75
max_eval_sentences: 100
save_steps: 250
max_test_sentences: 3000  # `sentcomp evaluate` scores the whole split
