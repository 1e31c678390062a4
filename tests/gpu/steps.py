"""The bundle's steps, correctness first. Each is the function of its name in its module."""

from typing import NamedTuple

from bench.workloads import BUILD

__all__ = ["BUILD", "STEPS", "Step"]


class Step(NamedTuple):
    module: str
    name: str
    part: str = "checks"
    seconds: int = 60
    rehearsal: str = "stand-in"  # The host driver and stand_in/; or "cpu", for the real PyTorch.


STEPS = [
    Step("checks", "the_machine"),
    Step("checks", "the_daemons_packers_give_the_cpus_bytes"),
    Step("checks", "the_trainers_packer_gives_the_cpus_bytes"),
    Step("checks", "the_trainers_packer_joins_and_draws_as_the_cpu_does"),
    Step("checks", "graph_kernels_draw_what_the_cpu_does"),
    Step("stream_checks", "a_batch_on_a_busy_side_stream_is_not_overwritten"),
    Step("stream_checks", "a_pinned_batch_in_a_prefetcher_is_not_overwritten"),
    Step("stream_checks", "a_pinned_batch_is_fenced_on_a_second_gpu"),
    Step("stream_checks", "another_stream_waits_for_a_batchs_tensors"),
    Step("stream_checks", "a_prefetching_thread_does_not_break_graph_capture"),
    Step("stream_checks", "rows_written_on_a_busy_stream_are_committed"),
    Step("pipelines", "torchrecs_pipelines_see_whole_batches", rehearsal="cpu"),
    Step("checks", "views_outlive_a_killed_daemon"),
    Step("checks", "a_killed_trainers_device_memory_returns"),
    Step("checks", "a_full_device_fails_only_the_reader_that_needs_more"),
    Step("checks", "the_two_sides_may_see_different_devices"),
    Step("benchmarks", "rates_with_fixed_lengths", "benchmarks", 90, "cpu"),
    Step("benchmarks", "rates_with_varying_lengths", "benchmarks", 60, "cpu"),
    Step("benchmarks", "the_cost_to_a_training_step", "benchmarks", 60, "cpu"),
    Step("checks", "compute_sanitizer_finds_nothing", "sanitizer", 120),
]
