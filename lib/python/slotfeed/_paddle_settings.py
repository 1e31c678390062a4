"""The settings of a Paddle dataset, and the setters of paddle.distributed's and paddle.base's."""

from collections.abc import Callable
from typing import Any

from . import _workers
from .errors import InvalidError

_DEFAULTS: dict[str, Any] = {
    "batch_size": 1,
    "thread_num": 1,
    "use_var": [],
    "pipe_command": "cat",
    "input_type": 0,
    "fs_name": "",
    "fs_ugi": "",
    "download_cmd": "cat",
    "data_feed_type": None,
    "uid_slot": None,
    "shuffle_by_uid": True,
    "merge_size": -1,
    "merge_any_size": False,
    "parse_ins_id": False,
    "parse_content": False,
    "parse_logkey": False,
    "enable_pv_merge": False,
    "merge_by_sid": True,
    "pv_batch_size": 1,
    "rank_offset": "rank_offset",
    "candidate_size": 10_000,
    "seed": 0,
    "dataset_keys": {},
    # These tune parts of Paddle that have no counterpart here.
    "queue_num": None,
    "fea_eval": False,
    "date": None,
    "pass_id": 0,
    "fleet_send_batch_size": None,
    "fleet_send_sleep_seconds": None,
}


def _refuse(setter: str, reason: str) -> None:
    raise InvalidError(f"{setter} is not supported: {reason}")


class Settings:
    """Setters take their arguments by Paddle's names. One that turns off a part of Paddle which
    slotfeed lacks does nothing, and one that turns it on is refused."""

    def __init__(self) -> None:
        self._settings = dict(_DEFAULTS)

    def init(self, **settings: Any) -> None:
        """Takes Paddle's keywords, a `seed`, and `dataset_keys` for the rest of the config."""
        if unknown := settings.keys() - _DEFAULTS.keys():
            raise InvalidError(f"unknown settings: {', '.join(sorted(unknown))}")
        self._settings |= settings

    def __getattr__(self, name: str) -> Callable[..., None]:
        """Every setter also has a name with an underscore, and every setting has a setter."""
        public = name.lstrip("_")
        key = public.removeprefix("set_")
        if key != public and hasattr(type(self), public):
            setter: Callable[..., None] = getattr(self, public)
            return setter
        if key != public and key in _DEFAULTS:
            return lambda *value, **named: self.init(
                **dict(zip([key], value, strict=False)), **named
            )
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def set_thread(self, thread_num: int) -> None:
        self.init(thread_num=thread_num)

    def set_use_var(self, var_list: list[Any]) -> None:
        self.init(use_var=var_list)

    def set_feed_type(self, data_feed_type: str) -> None:
        self.init(data_feed_type=data_feed_type)

    def set_hdfs_config(self, fs_name: str, fs_ugi: str = "") -> None:
        self.init(fs_name=fs_name, fs_ugi=fs_ugi)

    def set_merge_by_lineid(self, merge_size: int = 2) -> None:
        """Here the size 0 takes any group, whereas to `init` it means no merging."""
        self.init(merge_size=merge_size, merge_any_size=merge_size == 0)

    def set_shuffle_by_uid(self, enable_shuffle_uid: bool) -> None:
        self.init(shuffle_by_uid=enable_shuffle_uid)

    def set_fea_eval(self, record_candidate_size: int, fea_eval: bool = True) -> None:
        self.init(candidate_size=record_candidate_size, fea_eval=fea_eval)

    def get_pass_id(self) -> int:
        return int(self._settings["pass_id"])

    def set_trainer_num(self, trainer_num: int) -> None:
        if trainer_num not in (-1, _workers.count()):
            _refuse(
                f"set_trainer_num({trainer_num})",
                f"global_shuffle spans the {_workers.count()} that mpirun or srun started",
            )

    def set_use_ps_gpu(self, use_ps_gpu: Any = False, psgpu: Any = None) -> None:
        if use_ps_gpu or psgpu:
            _refuse(
                "set_use_ps_gpu",
                "Paddle's GPU parameter server reads only its own datasets; "
                "slotfeed has row tables in its place (docs/rows.md)",
            )

    def set_heter_ps(self, enable_heter_ps: bool = False) -> None:
        if enable_heter_ps:
            _refuse("set_heter_ps", "Paddle's heterogeneous trainers read only its own datasets")

    def set_generate_unique_feasigns(self, generate_uni_feasigns: bool, shard_num: int) -> None:
        if generate_uni_feasigns:
            _refuse(
                "set_generate_unique_feasigns",
                "it fills the tables of Paddle's parameter servers; "
                "a pass's keys() gives its distinct ids (docs/rows.md)",
            )

    def set_so_parser_name(self, so_parser_name: str) -> None:
        if so_parser_name:
            _refuse(
                "set_so_parser_name",
                "Paddle's parsers are built on its C++ classes; port this one to a plug-in "
                "(docs/formats.md), and name that in dataset_keys",
            )

    def set_graph_config(self, config: dict[str, Any]) -> None:
        _refuse(
            "set_graph_config",
            "it walks the graph in Paddle's GPU parameter server; "
            "slotfeed loads a graph as a dataset of its own (docs/graphs.md)",
        )
