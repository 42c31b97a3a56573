# Builds sentcomp-tiny: `fast` with narrower codes, trained for longer, in 4 MB. See docs/model.md.
base: fast
embedding_size: 7  # about 110 tokens fit, where 96 do with 8
intermediate_size: 32
int8_matrices: true
round_to_float16: true

max_steps: 20000
length_power: 0.05
num_sampled_tokens: 4000
logging_steps: 500
eval_steps: 2000
save_steps: 2000
max_test_sentences: null
test_conditions: [{noise: 0.3}]
