"""A batch's arrays as Paddle's tensors."""

from collections.abc import Callable
from typing import Any

import paddle

from .batch import CUDA, DTYPES, PINNED, Batch, Place
from .errors import InvalidError


def maker(batch: Batch) -> Callable[[Place], Any]:
    """Paddle keys DLPack deleters by address, so no address is imported twice at once."""
    if not paddle.in_dynamic_mode():
        raise InvalidError(
            "tensors need Paddle's dynamic mode; slotfeed.paddle feeds the static one"
        )
    if batch._owned:
        raise InvalidError("the batch is in PyTorch's memory: use batch.cpu().paddle()")
    loan = batch._loan
    if loan.memory == PINNED and paddle.device.get_device().startswith("gpu"):
        batch.record_stream(paddle.device.current_stream().stream_base)
    if loan.memory == CUDA:
        batch.record_stream(paddle.device.current_stream(f"gpu:{loan.device}").stream_base)
    device = f"gpu:{loan.device}" if loan.memory == CUDA else "cpu"

    def tensor(place: Place) -> Any:
        if 0 in place.shape:  # An empty array has the next column's address.
            return paddle.empty(place.shape, DTYPES[place.type].name).to(device)
        key = ("paddle", place.at)
        if key not in batch._tensors:
            batch._tensors[key] = paddle.utils.dlpack.from_dlpack(loan.dlpack(*place))
        return batch._tensors[key]

    return tensor
