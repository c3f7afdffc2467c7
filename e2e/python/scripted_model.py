"""Make a tiny Qwen3 that reasons, says a sentence and calls a tool twice, whatever it is asked.

Usage: scripted_model.py TOKENIZER_DIR OUTPUT_DIR

The tokenizer and the chat template are Qwen3's own, so the engines' parsers read its answer
as they would the real model's. All tokens outside the script share one embedding.
"""

# `make lint` runs without the engines' packages.
# mypy: disable-error-code="import-not-found"

import sys

import torch
from transformers import AutoTokenizer, Qwen3Config, Qwen3ForCausalLM

OPENING = "<|im_end|>\n<|im_start|>assistant\n"
SCRIPT = (
    "<think>\nOkay, the user asks about two towns. I should look both up, Zürich first.\n"
    "</think>\n\nLet me check those forecasts for you.\n\n"
    '<tool_call>\n{"name": "forecast", "arguments": {"town": "Zürich", "days": 3}}\n</tool_call>\n'
    '<tool_call>\n{"name": "forecast", "arguments": {"town": "東京", "days": 5}}\n</tool_call>'
    "<|im_end|>"
)
STEPS, BATCH, LONGEST_PROMPT = 300, 4, 256
OTHER = 0  # stands for every token outside the script


def prompts(known: int, length: int) -> torch.Tensor:
    noise = torch.randint(known, (BATCH, length))
    return noise.masked_fill(torch.rand(BATCH, length) > torch.rand(BATCH, 1), OTHER)


def train(model: Qwen3ForCausalLM, opening: list[int], script: list[int]) -> None:
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.005, total_steps=STEPS)
    for _ in range(STEPS):
        prompt = prompts(model.config.vocab_size, int(torch.randint(1, LONGEST_PROMPT, ())))
        tokens = torch.cat([prompt, torch.tensor([opening + script] * BATCH)], dim=1)
        logits = model(tokens).logits[:, -len(script) - 1 : -1]
        torch.nn.functional.cross_entropy(logits.mT, tokens[:, -len(script) :]).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    if logits.argmax(-1).tolist() != [script] * BATCH:
        sys.exit("the model has not learned its script")


def main(source: str, target: str) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    tokenizer = AutoTokenizer.from_pretrained(source)
    opening, script = tokenizer.encode(OPENING), tokenizer.encode(SCRIPT)
    rows = {token: row for row, token in enumerate(sorted({*opening, *script}), OTHER + 1)}
    config = Qwen3Config(
        vocab_size=len(rows) + 1,
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_key_value_heads=2,
        head_dim=64,
        max_position_embeddings=2048,
        tie_word_embeddings=True,
    )
    model = Qwen3ForCausalLM(config)
    train(model, [rows[token] for token in opening], [rows[token] for token in script])

    learned = model.get_input_embeddings().weight.detach().clone()
    whole = model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    whole.weight.data.copy_(learned[[rows.get(token, OTHER) for token in range(len(tokenizer))]])
    model.config.eos_token_id = model.generation_config.eos_token_id = tokenizer.eos_token_id
    model.save_pretrained(target)
    tokenizer.save_pretrained(target)


if __name__ == "__main__":
    main(*sys.argv[1:])
