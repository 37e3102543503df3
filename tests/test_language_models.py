"""The examples for language models. The chat server is a mock on loopback."""

import json
import random
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import hardrl

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_only_feedback_on_parts_makes_the_players_polynomial():
    players = {kind: f"{EXAMPLES}/text_players.py:on_{kind}" for kind in ("pass", "count", "which")}
    result = hardrl.sweep("aggregate", players)
    assert [growth.verdict for growth in result.growth.values()] == [
        "exponential",
        "polynomial",
        "polynomial",
    ]
    assert set(result.runs["env_options"]) == {json.dumps({"feedback": kind}) for kind in players}


class Guesser(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body["messages"]))
        length = int(re.search(r"\d+", body["messages"][0]["content"])[0])
        answer = "Perhaps " + " ".join(random.Random(body["seed"]).choices("01", k=length))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(
            json.dumps({"choices": [{"message": {"content": answer}}], "usage": {"total_tokens": 7}}).encode()
        )

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Guesser) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_chat_model_is_judged_by_its_tokens(server, tmp_path, monkeypatch):
    monkeypatch.setenv("CHAT_API_KEY", "made-up")
    agent = f"{EXAMPLES}/chat_player.py:play,base_url=http://127.0.0.1:{server.server_port}/v1,model=mock"
    result = hardrl.sweep("aggregate", [agent], sizes=[2, 3, 4], seeds=3, cost="tokens", out=tmp_path)
    runs = result.runs
    assert set(runs["status"]) == {"solved"} and runs["episodes"].sum() == len(server.requests)
    assert result.growth[agent].unit == "tokens"
    medians = [size["median"] for size in result.summary()["agents"][agent]["sizes"]]
    assert medians == (7 * runs.groupby("size")["episodes"].median()).tolist()
    assert {request[:2] for request in server.requests} == {("/v1/chat/completions", "Bearer made-up")}
    assert any(messages[-1]["content"].startswith("Fail. Constraints") for *_, messages in server.requests)
    with pytest.raises(hardrl.InputError, match=r"unknown cost 'token'\. Did you mean tokens"):
        hardrl.load_result(tmp_path, "token")


def test_a_cost_that_a_solved_run_did_not_record_stops_the_sweep_at_once(tmp_path):
    with pytest.raises(hardrl.InputError, match="unknown cost 'tokens'"):
        hardrl.sweep("aggregate", ["resolution"], cost="tokens", out=tmp_path, jobs=1)
    assert len(hardrl.load_result(tmp_path, "episodes").runs) == 1
