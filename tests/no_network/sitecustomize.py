"""On PYTHONPATH, this stands in for the network in every Python process: a call to another host is noted and refused.

It also shows each process a TPU, about which Ray would ask Google's metadata address.
"""

import glob
import os
import sys

NOTES = os.environ["MEME_TEST_NETWORK_NOTES"]
LOOPBACK = (None, "", "localhost", "127.0.0.1", "::1")


def note(name, line):
    with open(os.path.join(NOTES, name), "a") as file:
        print(line, file=file)


def refuse_other_hosts(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto", "socket.sendmsg") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in LOOPBACK:
        note("refused", host)
        raise OSError(f"This test has no way to {host}.")


def glob_with_a_tpu(pattern, *, real=glob.glob, **settings):
    return ["/dev/accel0"] if pattern == "/dev/accel*" else real(pattern, **settings)


sys.addaudithook(refuse_other_hosts)
glob.glob = glob_with_a_tpu
os.environ["NO_PROXY"] = os.environ["no_proxy"] = "*"  # A proxy on loopback would pass a request on.
note("processes", os.getpid())
