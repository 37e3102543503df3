"""A chat model as the agent, through any server with an OpenAI-style `/chat/completions`.

There is no default server. If yours needs a key, put it in CHAT_API_KEY. Every episode is a request, so
start with a small budget:

hardrl sweep aggregate --agent examples/chat_player.py:play,base_url=URL,model=NAME
    --budget 50 --cost tokens --out results/chat
"""

import json
import os
import urllib.request


def play(task, base_url, model, feedback="which", remembered=20):
    """Show the model its `remembered` latest answers, each with its feedback."""
    view, history, tokens = task.make_text(feedback), [], 0
    while task.remaining:
        messages = [{"role": "user", "content": view.prompt}, *history[-2 * remembered :]]
        reply = complete(base_url, {"model": model, "messages": messages, "seed": task.seed + task.episodes})
        tokens += reply["usage"]["total_tokens"]
        task.record(tokens=tokens)  # Before the check, which ends the run if the answer is right.
        answer = reply["choices"][0]["message"]["content"]
        history += [
            {"role": "assistant", "content": answer},
            {"role": "user", "content": view.check(answer)[1]},
        ]


def complete(base_url, body):
    request = urllib.request.Request(
        f"{base_url.rstrip('/')}/chat/completions",
        json.dumps(body).encode(),
        {"Content-Type": "application/json"},
    )
    if key := os.environ.get("CHAT_API_KEY"):
        request.add_unredirected_header("Authorization", f"Bearer {key}")
    with urllib.request.urlopen(request, timeout=600) as response:
        return json.load(response)
