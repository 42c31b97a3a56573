"""The real models and recipes, turned down."""

import torch

from sentcomp import SentCompConfig, SentCompForReconstruction
from sentcomp.codec.batching import pad

# How far a number of the core's vectors, which have unit RMS, may be from torch's.
CORE_ROUNDING = 5e-3
TINY_RECIPE = {
    "base": "fast",
    "hidden_size": 96,
    "decoder_hidden_size": 32,
    "intermediate_size": 32,
    "embedding_size": 6,
    "max_position_embeddings": 32,
    "num_sampled_tokens": 16,
    "tokens_per_batch": 128,
    "max_steps": 12,
    "warmup_steps": 2,
    "logging_steps": 1,
    "save_steps": 4,
    "eval_steps": 1000,
    "max_test_sentences": 100,
    "threads": 1,
}
TINY_CAUSAL_RECIPE = {
    "base": "base",
    "hidden_size": 16,
    "max_position_embeddings": 24,
    "encoder_hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 48,
    "teacher_layers": [0],
    "teacher_sentences": 1000,
    "encoder_steps": 30,
    "encoder_tokens_per_batch": 256,
    "encoder_learning_rate": 3e-3,
    "decoder_hidden_size": 32,
    "num_decoder_layers": 2,
    "num_decoder_heads": 2,
    "decoder_intermediate_size": 48,
    "embedding_size": 24,
    "num_common_tokens": 16,
    "token_block_size": 16,
    "max_steps": 60,
    "tokens_per_batch": 256,
    "warmup_steps": 2,
    "logging_steps": 5,
    "save_steps": 1000,
    "max_test_sentences": 100,
    "bf16": False,
    "threads": 1,
}
BASE = {
    "vocab_size": 60,
    "hidden_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 48,
    "max_position_embeddings": 32,
    "hidden_dropout_prob": 0.0,
    "attention_probs_dropout_prob": 0.0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
BINDING = {
    "num_hidden_layers": 1,
    "position_encoding": "binding",
    "multiplier": None,
    "embedding_size": 6,
    "tie_word_embeddings": True,
    "cosine_logits": True,
    "pass_through_init": True,
    "length_from": "end_token",
}
VARIANTS = {
    "paper": {},
    "learned": {"position_encoding": "learned", "multiplier": 4, "tie_word_embeddings": True},
    "binding": BINDING | {"decoder_hidden_size": 32},
    "deep binding": BINDING | {"num_hidden_layers": 2},
    "shared": BINDING | {"num_hidden_layers": 2, "share_layers": True},
    "relative": BINDING | {"relative_positions": 4},
    "int8": BINDING | {"int8_matrices": True},
    "packing": {
        "position_encoding": "packing",
        "multiplier": None,
        "hidden_size": 160,
        "meaning_size": 16,
        "embedding_size": 12,
        "decoder_hidden_size": 16,
    },
}


def build(**fields):
    torch.manual_seed(0)
    return SentCompForReconstruction(SentCompConfig(**BASE | fields)).eval()


def sentences(*lengths, seed=0):
    generator = torch.Generator().manual_seed(seed)
    inner = (torch.randint(3, 60, (n,), generator=generator).tolist() for n in lengths)
    input_ids, mask = pad([[1, *ids, 2] for ids in inner], 0)
    return {"input_ids": input_ids, "attention_mask": mask.long()}


def labelled(batch):
    return batch | {"labels": batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)}
