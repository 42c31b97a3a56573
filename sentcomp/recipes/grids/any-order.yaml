# XLNet's ideas where a vector has too little room. Every cell trains on the same sentences.
settings:
  recipe: fast
  hidden_size: 256
  num_decoder_layers: 2
  training_noise: 0.15
  learning_rate: 8.0e-4
  length_power: 0.7
  max_steps: 2500
  data_seed: 42
  eval_strategy: "no"
  max_test_sentences: 1500
  test_conditions: [{noise: 0.3}]
cells:
  Binding, no decoder layer: {num_decoder_layers: 0}
  Binding, one pass: {}
  Binding, relative positions: {relative_positions: 8}
  Binding, any order: &any_order
    relative_positions: 8
    any_order: true
    num_passes: 8
    test_conditions: [{noise: 0.3}, {passes: 1}, {noise: 0.3, passes: 1}]
  Binding, any order, no decoder layer: {<<: *any_order, num_decoder_layers: 0}
  # Token codes side by side, as in sentcomp-small, with next to no room kept for meaning.
  Packing, one pass: &packing
    position_encoding: packing
    meaning_size: 4
    num_hidden_layers: 0
    embedding_size: 12
    context_size: 32
    max_position_embeddings: 122
    length_from: head
    training_noise: 0.3
    learning_rate: 2.0e-3
  Packing, no decoder layer: {<<: *packing, num_decoder_layers: 0}
  Packing, any order: {<<: [*packing, *any_order]}
