# Builds sentcomp-tiny: `fast` with narrower codes, trained for longer, in 4 MB. See docs/model.md.
base: fast
embedding_size: 7  # about 110 tokens fit, where 96 do with 8
intermediate_size: 32
int8_matrices: true
round_to_float16: true
training_noise: 0.05  # without it the vector's constant part grows, and rounding loses the text

max_steps: 14000
length_power: 0.05
num_sampled_tokens: 4000
logging_steps: 500
eval_steps: 2000
save_steps: 2000
max_test_sentences: null
test_conditions: [{dtype: int8}, {noise: 0.1}, {noise: 0.3}]
