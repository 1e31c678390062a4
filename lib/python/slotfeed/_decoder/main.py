"""The program's entry: its first argument names a command."""

import importlib
import os
import socket
import sys

# By command: the module whose function of that name takes the other arguments.
COMMANDS = {"serve": "jobs", "describe": "sample", "list_objects": "store", "print_object": "store"}


class WithoutPandas:
    """pyarrow imports pandas if it can, which doubles the time and memory of a start."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def main(channel: socket.socket) -> None:
    command, *arguments = sys.argv[1:]
    channel.detach()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy would start a thread for each core.
    sys.meta_path.insert(0, WithoutPandas())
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
