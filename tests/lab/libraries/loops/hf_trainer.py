"""Hugging Face's Trainer, tokenising in the collator. The variant `stream` streams its data."""

import datasets
import tokenizers
import torch
import transformers

from script import CLASSES, parse_options, shard_names, start_training, wait_for_gpu


class Timing(transformers.TrainerCallback):
    def __init__(self, watch):
        self.watch = watch

    def on_step_begin(self, *_, **__):
        self.watch.leave()

    def on_step_end(self, *_, **__):
        self.watch.enter("next")


def make_tokenizer():
    words = ["[PAD]", "[UNK]", *(f"w{number}" for number in range(1000))]
    vocabulary = {word: number for number, word in enumerate(words)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="[PAD]")


def collate(rows):
    texts = [row["text"] for row in rows]
    batch = tokenizer(texts, padding=True, truncation=True, max_length=16, return_tensors="pt")
    return {**batch, "labels": torch.tensor([row["label"] for row in rows])}


options, tokenizer = parse_options(), make_tokenizer()
torch.set_num_threads(1)
dataset = datasets.load_dataset(
    "parquet",
    data_files=shard_names(options.data, "parquet", 128),
    split="train",
    streaming=options.variant == "stream",
)
model = transformers.BertForSequenceClassification(
    transformers.BertConfig(
        vocab_size=len(tokenizer),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=16,
        num_labels=CLASSES,
    )
)
model.register_forward_hook(lambda *_: wait_for_gpu(options))
arguments = transformers.TrainingArguments(
    per_device_train_batch_size=options.batch,
    dataloader_num_workers=options.workers,
    max_steps=100_000,
    remove_unused_columns=False,
    save_strategy="no",
)
transformers.Trainer(
    model,
    arguments,
    data_collator=collate,
    train_dataset=dataset,
    callbacks=[Timing(start_training(options))],
).train()
