"""TRL's GRPO on a tiny GPT-2 with random weights. It needs the package `trl`, and downloads nothing.

python examples/grpo.py
hardrl sweep aggregate --agent examples/grpo.py:train,feedback=count --budget 4000 --out results/grpo
"""

import os
from tempfile import TemporaryDirectory

os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")  # The imports below read these.

from datasets import Dataset
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast, PrinterCallback
from trl import GRPOConfig, GRPOTrainer

import hardrl


def make_tokenizer(digits):
    """A token for each digit. The prompt is one unknown word, as an untrained model could not read it."""
    vocabulary = {word: number for number, word in enumerate([*digits, "<unknown>", "<end>"])}
    words = Tokenizer(WordLevel(vocabulary, unk_token="<unknown>"))
    return PreTrainedTokenizerFast(
        tokenizer_object=words, unk_token="<unknown>", eos_token="<end>", pad_token="<end>"
    )


def make_model(tokenizer, length):
    config = GPT2Config(
        vocab_size=len(tokenizer),
        n_positions=1 + length,
        n_embd=64,
        n_layer=1,
        n_head=2,
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
        tie_word_embeddings=False,
    )
    model = GPT2LMHeadModel(config)
    model.transformer.wpe.weight.data.normal_()  # Or the positions are too alike to learn a digit for each.
    return model


def train(task, feedback="count", learning_rate=3e-3, group=32):
    """Each step samples `group` answers, and moves the model towards those with the higher rewards."""
    view = task.make_text(feedback)
    tokenizer = make_tokenizer(view.digits)
    with TemporaryDirectory() as folder:
        config = GRPOConfig(
            output_dir=folder,
            seed=task.seed,
            max_steps=task.budget,  # hardrl stops the trainer
            learning_rate=learning_rate,
            lr_scheduler_type="constant",
            entropy_coef=0.2,  # With this and less momentum, it seldom settles on a wrong digit.
            adam_beta1=0.5,
            num_generations=group,
            per_device_train_batch_size=group,
            max_completion_length=view.length,
            generation_kwargs={"suppress_tokens": tokenizer.all_special_ids},  # Or most would be no answer.
            disable_dropout=True,
            use_cpu=True,
            bf16=False,
            activation_checkpointing=False,
            report_to="none",
            save_strategy="no",
            disable_tqdm=True,
        )
        trainer = GRPOTrainer(
            make_model(tokenizer, view.length),
            reward_funcs=view.reward,
            args=config,
            train_dataset=Dataset.from_dict({"prompt": [view.prompt]}),
            processing_class=tokenizer,
        )
        trainer.remove_callback(PrinterCallback)
        try:
            trainer.train()
        finally:
            task.record(tokens=trainer.state.num_input_tokens_seen)


if __name__ == "__main__":
    print(hardrl.sweep("aggregate", agents=[train], sizes=[4, 8, 16], seeds=1, budget=4000))
