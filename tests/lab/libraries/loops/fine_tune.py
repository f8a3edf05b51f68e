"""A fine-tuning script that frees memory after every step.

After PEFT's MetaMathQA script, as it was before github.com/huggingface/peft/pull/2894.
"""

import gc
import itertools

import pyarrow.parquet
import torch
import transformers

from script import parse_options, shard_names, start_training, wait_for_gpu

options = parse_options()
torch.set_num_threads(1)
texts = pyarrow.parquet.read_table(shard_names(options.data, "parquet", 8))["text"].to_pylist()
examples = [[int(word[1:]) % 100 for word in text.split()[:8]] for text in texts]
model = transformers.LlamaForCausalLM(
    transformers.LlamaConfig(
        vocab_size=100,
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=1,
    )
)
optimizer = torch.optim.AdamW(model.parameters())
batches = itertools.cycle(itertools.batched(examples, options.batch))
watch = start_training(options)
while True:
    with watch.phase("next"):
        tokens = torch.tensor(next(batches))
    optimizer.zero_grad()
    model(input_ids=tokens, labels=tokens).loss.backward()
    optimizer.step()
    wait_for_gpu(options)
    with watch.phase("overhead"):
        torch.cuda.empty_cache()
        gc.collect()
