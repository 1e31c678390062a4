"""The program's entry: its first argument names a command."""

import importlib
import os
import socket
import sys

# By command: the module whose function of that name takes the other arguments.
COMMANDS = {"list_objects": "store", "print_object": "store"}


def main(channel: socket.socket) -> None:
    command, *arguments = sys.argv[1:]
    channel.detach()
    try:
        module = importlib.import_module(f".{COMMANDS[command]}", __package__)
    except ImportError as error:
        sys.exit(
            f"{sys.executable} has no {error.name}: pip install 'slotfeed[arrow]' there, or set "
            'the dataset\'s "python" or $SLOTFEED_PYTHON to one that has it'
        )
    status = 0
    try:
        getattr(module, command)(*arguments)
        sys.stdout.flush()
    except SystemExit as failure:
        print(failure, file=sys.stderr, flush=True)
        status = 1
    # Python must not finalize: a thread of Arrow's that then frees a Python object would abort.
    os._exit(status)
