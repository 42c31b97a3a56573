# The paper's wiring, learned quickly from random keys and embeddings. See docs/model.md.
hidden_size: 768
num_hidden_layers: 1
multiplier: inf
num_attention_heads: 4
intermediate_size: 128
decoder_hidden_size: 64  # for speed
hidden_dropout_prob: 0.0
attention_probs_dropout_prob: 0.0
max_position_embeddings: 128
position_encoding: binding  # even a mean of the tokens then keeps their order
key_init: random
embedding_size: 8  # about hidden_size / 8 tokens fit in a vector without interfering
tie_word_embeddings: true
cosine_logits: true  # a recovered code's size depends on the length, and a cosine ignores size
pass_through_init: true  # the tokens reach the output from the first step
length_from: end_token  # so the vector need not store the length apart
num_sampled_tokens: 2000

max_steps: 6000
demo_steps: 1200
tokens_per_batch: 512  # batches favour long sentences, which have nearly all the errors
gradient_accumulation_steps: 2
learning_rate: 1.2e-4
table_learning_rate: 0.02
key_learning_rate: 0.12
projection_learning_rate: 4.0e-3
lr_scheduler_type: warmup_stable_decay
warmup_steps: 50

logging_steps: 250
eval_strategy: steps
eval_steps: 500
save_steps: 1000
max_test_sentences: 20000  # `sentcomp evaluate` scores the whole split
