"""The paper's model under the stock `Trainer`: python own_trainer.py PREPARED_FOLDER OUTPUT."""

import sys

from datasets import load_dataset
from transformers import AutoModel, AutoTokenizer, Trainer, TrainingArguments

import sentcomp

prepared, output = sys.argv[1:]
data = load_dataset(prepared)
tokenizer = AutoTokenizer.from_pretrained(prepared, subfolder="tokenizer")
config = sentcomp.SentCompConfig(
    vocab_size=len(tokenizer), num_hidden_layers=1, hidden_size=192, multiplier="inf"
)  # a small one; the paper's have a hidden_size of 768, 1024 or 2048
trainer = Trainer(
    sentcomp.SentCompForReconstruction(config),
    TrainingArguments(output, max_steps=50, learning_rate=1e-3),
    train_dataset=data["train"],
    eval_dataset=data["validation"].take(min(200, len(data["validation"]))),
    data_collator=sentcomp.DataCollatorForReconstruction(tokenizer),
    preprocess_logits_for_metrics=sentcomp.predicted_tokens,
    compute_metrics=sentcomp.compute_metrics,
)
trainer.train()
print(trainer.evaluate())  # eval_loss, eval_mean_accuracy, eval_weighted_accuracy...
trainer.save_model()

model = AutoModel.from_pretrained(output)
vectors = model.encode(**tokenizer(["The ferry left."], return_tensors="pt"))  # (1, 192)
print(tokenizer.batch_decode(model.decode(vectors)))
