"""What a server's processes take of the machine's memory."""

from contextlib import suppress

import psutil


def footprint(processes: list[psutil.Process]) -> dict[str, float]:
    """RSS counts a shared page once for each process that maps it, and PSS once in all."""
    infos = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):  # Ray ends idle workers.
            infos.append(process.memory_full_info())
    return {
        "processes": len(infos),
        "PSS GB": sum(getattr(info, "pss", info.rss) for info in infos) / 1e9,
        "RSS GB": sum(info.rss for info in infos) / 1e9,
    }
