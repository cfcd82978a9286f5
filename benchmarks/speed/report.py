"""Tables and a plot. A result maps each way of doing the work to its seconds."""

import statistics

OURS = "ours", "measured"


def rivals(result):
    return [name for name in result if name not in (*OURS, "note") and not name.startswith("JAX")]


def ratio(result, way="ours"):
    """Our time over that of the fastest hand-written rival."""
    return result[way] / min(result[name] for name in rivals(result))


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def table(results):
    """In Markdown, for docs/performance.md."""
    ways = list(
        dict.fromkeys(way for result in results.values() for way in result if way != "note")
    )
    ways.sort(key=lambda way: way != "ours")
    lines = [["Work", *ways, "Ratio", "Note"], ["---"] * (len(ways) + 3)]
    for title, result in results.items():
        times = [duration(result[way]) if way in result else "" for way in ways]
        against = f"{ratio(result):.2f}" if rivals(result) else ""
        lines.append([title, *times, against, result.get("note", "")])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def summary(results):
    """For the benchmarks of rows."""
    lines = ["| Block | Over the faster port: geometric mean | worst | Over the vmap port: worst |"]
    lines.append("| --- | --- | --- | --- |")
    for way in OURS:
        ratios = [ratio(result, way) for result in results.values()]
        to_vmap = [
            each[way] / each["vmap port"] for each in results.values() if "vmap port" in each
        ]
        figures = statistics.geometric_mean(ratios), max(ratios), max(to_vmap)
        lines.append("| {} | {:.2f} | {:.2f} | {:.2f} |".format(way, *figures))
    return "\n".join(lines)


def plot(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 7), layout="constrained")
    axes = figure.subplots()
    best = {title: each["ours"] / ratio(each) for title, each in results.items()}
    for way, marker in [("vmap port", "s"), ("loop port", "^"), ("ours", "o"), ("measured", "x")]:
        titles = [title for title in results if way in results[title]]
        relative = [results[title][way] / best[title] for title in titles]
        axes.scatter(relative, titles, marker=marker, label=way, zorder=2)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("time, relative to the faster port (lower is better)")
    axes.axvline(1, color="grey", zorder=1)
    axes.grid(axis="y", alpha=0.3)
    axes.invert_yaxis()
    axes.legend()
    figure.savefig(path, dpi=90)
