"""Servers that misbehave, and what may leave the machine."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from chat_server import MODEL, Response, by_colour, error, says, serving
from samples import coded_folder, read_csv

from meme.asking import ask as ask_in_python
from meme.asking.address import Address
from meme.support.console import say_once

KEY = "sk-very-secret-0123456789"


@pytest.fixture
def memes(tmp_path):
    return coded_folder(tmp_path / "memes", 12)


@pytest.fixture
def ask(meme, server, memes):
    say_once.cache_clear()
    return lambda *more: meme.run(*server.command(memes, *more))


@pytest.fixture
def no_pauses(monkeypatch):
    from meme.support.retries import seconds_before_retry

    monkeypatch.setattr("meme.asking.server.seconds_before_retry", lambda *given: seconds_before_retry(*given) and 0)


def statuses():
    return [row["status"] for row in read_csv("answers.csv")]


@pytest.mark.parametrize(
    ("url", "is_here"),
    [
        ("http://localhost:11434/v1/", True),
        ("http://127.0.0.1:8080/v1/chat/completions", True),
        ("http://[::1]:8000/v1", True),
        ("http://0.0.0.0:8000/v1", True),
        ("http://localhost.example.org/v1", False),
        ("http://127.0.0.1.example.org/v1", False),
        ("http://192.168.1.5:11434/v1", False),
    ],
)
def test_only_loopback_is_this_machine(url, is_here):
    address = Address.parse(url)
    assert address.is_this_machine == is_here and address.url.endswith("/v1")


@pytest.mark.parametrize("url", ["localhost:11434", f"http://me:{KEY}@localhost/v1", f"http://localhost/v1?key={KEY}"])
def test_a_wrong_address_is_not_repeated(ask, url):
    finished = ask("--url", url)
    assert finished.status == 1 and "--url must" in finished.err and KEY not in finished.err


def test_nothing_goes_to_another_machine_unasked(ask, server, monkeypatch):
    monkeypatch.setattr(Address, "is_this_machine", False)
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("no_proxy", "*")
    refused = ask("--count", 5)
    assert "This sends 5 memes, with pictures and text, to 127.0.0.1." in refused.err and "--yes" in refused.err
    assert refused.status == 1 and not server.requests
    monkeypatch.setattr("meme.asking.address.agrees", lambda question: True)
    assert ask("--count", 5).status == 0
    monkeypatch.setattr("meme.asking.address.agrees", lambda question: False)
    assert ask("--count", 5).status == 0
    assert "This sends 7 memes" in ask("--yes").err and len(server.memes) == 12


def test_a_cloud_model_behind_a_local_ollama_is_another_machine(ask, server):
    assert "ollama.com" in ask("--model", "seer:235b-cloud").err and not server.requests


def test_neither_a_redirect_nor_a_proxy_nor_a_variable_leads_elsewhere(ask, server, monkeypatch):
    with serving() as other:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY", "OPENAI_BASE_URL"):
            monkeypatch.setenv(name, other.url.removesuffix("/v1"))
        assert ask("--count", 1).status == 0
        server.gate = lambda asked: Response(307, {}, {"Location": f"{other.url}/chat/completions"})
        assert f"redirects to {other.url}" in ask().err
        assert not other.requests


def test_the_key_is_sent_but_never_stored_or_printed(ask, server, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", f" {KEY}\n")
    server.answer = lambda asked: error(400, f"bad {KEY}") if asked.is_red else f"Your key is {KEY}"
    printed = [ask()]
    assert server.memes[0].headers["authorization"] == f"Bearer {KEY}"
    server.gate = lambda asked: error(401, f"Incorrect API key provided: {KEY[:12]}***")
    printed.append(ask())
    assert "refuses the key in OPENAI_API_KEY" in printed[-1].err
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n{KEY}")
    printed.append(ask())
    assert not any(KEY[:12] in each.out + each.err for each in printed)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (error(401, "no"), "wants a key"),
        (error(403, "Your region is not served"), "Your region is not served"),
        (error(429, "Check your plan", "insufficient_quota"), "Check your plan"),
        (error(429, "Slow down", Retry_After="86400"), "It asks to wait: 86400"),
        (error(404, "model not found"), "model not found"),
        (Response(200, "<html>\x1b[2J Welcome"), "no chat completion"),
    ],
)
def test_a_hopeless_server_gets_one_request_and_no_meme(ask, server, response, cause):
    server.gate = lambda asked: response
    finished = ask()
    assert finished.status == 1 and cause in finished.err and "\x1b" not in finished.err
    assert len(server.requests) == 1 and not server.memes and not Path("answers.csv").exists()


def test_a_wrong_address_or_model_is_named(ask, server):
    assert "usually ends in /v1" in ask("--url", server.url.removesuffix("/v1")).err
    with serving() as gone:
        pass
    assert "no connection" in ask("--url", gone.url).err
    assert f"answers with the model '{MODEL}', not 'see'" in ask("--model", "see").err
    server.gate = lambda asked: error(404, "not found")
    assert f"but has: '{MODEL}'" in ask("--model", "typo").err
    assert not server.memes


def test_a_dated_name_is_the_same_model(ask, server):
    server.model = f"{MODEL}-2026-08-06"
    assert ask().status == 0 and read_csv("answers.csv")[0]["served_as"] == server.model
    server.model = "/home/ann/other-mini.gguf"
    assert "answers with the model 'other-mini.gguf', not 'other'" in ask("--model", "other").err


def test_a_fallback_model_or_a_broken_off_reply_is_no_answer_and_is_not_kept(ask, server):
    def answer(asked):
        choice = says({"label": "harmful"})
        if asked.is_red:
            return Response(200, {"model": "tiny", "choices": [choice]})
        return choice | {"finish_reason": "abort"}

    server.answer = answer
    finished = ask()
    assert "4 × The request failed: another model answered, 'tiny'" in finished.out and finished.status == 1
    server.answer = by_colour
    assert "about 12 memes; 0 were cached" in ask().out


def test_a_server_that_cannot_see_gets_no_meme(ask, server, no_pauses):
    server.picture_tokens = 0
    assert "does not take pictures" in ask().err
    server.gate = lambda asked: error(500, "image input is not supported") if asked.pictures else None
    assert "does not take pictures: it answers a text, but for a picture gave status 500: image" in ask().err
    assert not server.memes


def test_without_token_counts_the_colour_shows_that_it_sees(ask, server):
    server.counts_tokens = False
    finished = ask("--count", 1)
    assert "may not see pictures" in finished.err and "counts no tokens" in finished.out
    server.gate = lambda asked: '{"description": "All Purple' if asked.is_trial and asked.pictures else None
    say_once.cache_clear()
    assert "may not see" in ask("--count", 1).err
    server.model = "other"
    assert "may not see" not in ask("--model", "other").err


def test_settings_that_a_model_refuses_are_dropped_and_named(ask, server):
    refusals = {
        "logprobs": error(403, "You are not allowed to request logprobs from this model"),
        "max_tokens": error(400, "'max_tokens' is not supported with this model. Use 'max_completion_tokens'."),
        "temperature": error(400, "'temperature' does not support 0 with this model"),
        "response_format": error(422, "response_format is unavailable"),
    }
    server.gate = lambda asked: next((refusals[name] for name in refusals if name in asked.body), None)
    finished = ask()
    assert statuses() == ["answered"] * 12
    assert all(words in finished.err for words in ("no probabilities", "no schema", "partly chance"))
    assert set(server.memes[0].body) == {"model", "messages", "max_completion_tokens"}


def test_a_context_that_is_smaller_than_the_limit_of_tokens_is_no_obstacle(ask, server):
    too_large = error(400, "'max_tokens' or 'max_completion_tokens' is too large: 4096")
    server.answer = lambda asked: too_large if 4096 in asked.body.values() else by_colour(asked)
    assert ask().status == 0 and statuses() == ["answered"] * 12


def test_a_filters_error_is_a_refusal_and_is_not_asked_again(ask, server):
    filtered = error(400, "Your input image may contain content that is not allowed", "content_policy_violation")
    server.answer = lambda asked: filtered if asked.is_red else by_colour(asked)
    assert ask().status == 0 == ask().status
    assert statuses().count("refused") == 4 and len(server.memes) == 12


def test_requests_run_side_by_side_up_to_the_limit(ask, server):
    together, running, most = threading.Barrier(4, timeout=30), [], []

    def answer(asked):
        running.append(None)
        together.wait()
        most.append(len(running))
        running.pop()
        return by_colour(asked)

    server.answer = answer
    assert ask("--workers", 4).status == 0 and max(most) == 4


def test_all_requests_wait_as_a_429_asks(ask, server):
    times = []

    def answer(asked):
        times.append(time.monotonic())
        if len(times) == 1:
            return error(429, "Slow down", Retry_After="1.5")
        time.sleep(0.5 if len(times) == 2 else 0)
        return by_colour(asked)

    server.answer = answer
    assert ask("--workers", 2).status == 0 and statuses() == ["answered"] * 12
    assert times[2] - times[0] >= 1.5


def test_a_passing_fault_is_tried_again(ask, server, no_pauses):
    server.answer = lambda asked: error(503, "Loading") if len(server.memes) <= 3 else by_colour(asked)
    assert ask().status == 0 and len(server.memes) == 15


@pytest.mark.parametrize("is_trickling", [False, True])
def test_a_slow_reply_times_out_and_is_asked_next_time(ask, server, is_trickling):
    def space():
        time.sleep(0.1 if is_trickling else 3)
        return b" "

    server.answer = lambda asked: Response(200, [space] * 600) if asked.is_red else by_colour(asked)
    finished = ask("--timeout", 2)
    assert finished.status == 1 and "4 × The request failed: no reply within 2 seconds" in finished.out
    assert statuses().count("not asked") == 4
    server.answer = by_colour
    assert "about 4 memes; 8 were cached" in ask().out


def test_memes_that_always_fail_do_not_block_the_others(ask, server):
    server.answer = lambda asked: error(400, "too long") if len(server.memes) <= 10 else by_colour(asked)
    ask("--workers", 1)
    assert statuses().count("answered") == 2


def test_a_server_that_goes_down_stops_it_and_loses_nothing(ask, server, no_pauses):
    server.gate = lambda asked: error(500, "out of memory") if len(server.memes) > 3 else None
    finished = ask("--workers", 1)
    assert "has stopped answering" in finished.err and "(3) are kept" in finished.err
    server.gate = lambda asked: None
    assert "about 9 memes; 3 were cached" in ask().out


def test_two_commands_at_once_ask_each_meme_once(server, memes):
    def answer(asked):
        time.sleep(0.05)
        return by_colour(asked)

    server.answer = answer
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda out: ask_in_python(memes, out, url=server.url, model=MODEL), ["a.csv", "b.csv"]))
    assert sorted(result["asked"] for result in results) == [0, 12] and read_csv("a.csv") == read_csv("b.csv")


@pytest.mark.slow
def test_a_kill_loses_only_the_requests_in_flight(ask, server, memes):
    stuck, released = threading.Semaphore(0), threading.Event()
    answered = iter(range(7))

    def answer(asked):
        if next(answered, None) is None:
            stuck.release()
            released.wait(60)
        return says({"label": "harmful"})

    server.answer = answer
    given = server.command(memes, "--workers", 3)
    with subprocess.Popen(
        [sys.executable, "-c", "from meme.cli import main; main()", *given], env=os.environ
    ) as command:
        assert all(stuck.acquire(timeout=60) for _ in range(3))
        command.kill()
    released.set()
    assert "about 5 memes; 7 were cached" in ask().out
