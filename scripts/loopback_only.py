"""Run a command with no network but loopback: python scripts/loopback_only.py COMMAND [ARG...]

Starting a Ray cluster requests cloud metadata addresses even with usage statistics off. In a new
Linux user and network namespace no packet can leave. Where there is no such namespace, the command
is not run and the exit code is 77.
"""

import ctypes
import os
import socket
import struct
import sys
from pathlib import Path

UNAVAILABLE = 77
CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 0x1


def isolate() -> None:
    if sys.platform != "linux":
        raise OSError("this is not Linux")
    import fcntl

    user, group = os.geteuid(), os.getegid()
    # os.unshare needs Python 3.12.
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWUSER | CLONE_NEWNET):
        raise OSError(os.strerror(ctypes.get_errno()))
    # The command keeps its user and group, and so has no more rights inside than outside.
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def main(command: list[str]) -> int:
    if not command:
        print(__doc__, file=sys.stderr)
        return 2
    try:
        isolate()
    except OSError as error:
        print(f"{command[0]} was not run: it needs user and network namespaces ({error}).", file=sys.stderr)
        return UNAVAILABLE
    try:
        os.execvpe(command[0], command, os.environ | {"RAY_USAGE_STATS_ENABLED": "0"})
    except OSError as error:
        print(f"{command[0]} cannot be run: {error.strerror}.", file=sys.stderr)
        return 127


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
