"""Times `meme ask` against a mock on this machine, beside a plain asynchronous script with the same library.

python benchmarks/ask.py FOLDER [--count 1000] [--workers 16] [--reply-seconds 0.2]

FOLDER holds images. The script sends each file as it is, checks no reply and keeps nothing until its end.
"""

import argparse
import asyncio
import base64
import json
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CODEBOOK = '[classes]\nharmful = "It attacks someone."\nharmless = "It targets nobody."\n'
REPLY = json.dumps({"transcription": "some words", "description": "A picture.", "label": "harmless"})


class Mock(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    reply_seconds = 0.2

    def do_POST(self):
        size = len(self.rfile.read(int(self.headers["Content-Length"])))
        time.sleep(self.reply_seconds)
        usage = {"prompt_tokens": size // 100, "completion_tokens": 20}
        body = json.dumps({"choices": [{"message": {"content": REPLY}}], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


async def plain_script(arguments):
    from openai import AsyncOpenAI

    client, free = AsyncOpenAI(base_url=arguments.plain, api_key="none"), asyncio.Semaphore(arguments.workers)

    async def ask(path):
        async with free:
            url = f"data:image/jpeg;base64,{base64.b64encode(path.read_bytes()).decode()}"
            content = [{"type": "text", "text": CODEBOOK}, {"type": "image_url", "image_url": {"url": url}}]
            reply = await client.chat.completions.create(model="mock", messages=[{"role": "user", "content": content}])
            return json.loads(reply.choices[0].message.content)["label"]

    print(len(await asyncio.gather(*map(ask, sorted(arguments.folder.iterdir())[: arguments.count]))))


def compare(arguments):
    from run import cli, row, timed

    Mock.reply_seconds, ThreadingHTTPServer.request_queue_size = arguments.reply_seconds, 512
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mock)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    shared = [arguments.folder, "--count", arguments.count, "--workers", arguments.workers]
    with tempfile.TemporaryDirectory() as name:
        Path(name, "book.toml").write_text(CODEBOOK)
        command = ["ask", *shared, "--url", url, "--model", "mock", "--codebook", f"{name}/book.toml", "--overwrite"]
        command += ["--cache", f"{name}/cache", "--out", f"{name}/answers.csv"]
        print("| work | seconds | plain script | ratio | MB | |\n|---|---|---|---|---|---|")
        row(f"{arguments.count:,} memes", cli(*command), timed(sys.executable, __file__, *shared, "--plain", url))
        row("the same again", cli(*command))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=16)
    parser.add_argument("--reply-seconds", type=float, default=0.2)
    parser.add_argument("--plain", help="Run the plain script against this address.")
    given = parser.parse_args()
    asyncio.run(plain_script(given)) if given.plain else compare(given)
