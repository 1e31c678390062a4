class KeyedJaggedTensor:
    def __init__(self, values, lengths, **others):
        self._values, self._lengths = values, lengths

    def values(self):
        return self._values

    def to(self, device, non_blocking):
        return KeyedJaggedTensor(
            *(t.to(device, non_blocking) for t in (self._values, self._lengths))
        )

    def record_stream(self, stream):
        self._values.record_stream(stream)
        self._lengths.record_stream(stream)
