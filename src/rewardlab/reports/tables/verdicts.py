"""The verdicts as a table, and as the sentences that open a report."""

from rewardlab.reports.comparison import Comparison
from rewardlab.reports.differences import POWER, fewest_seeds
from rewardlab.reports.naming import key_columns
from rewardlab.reports.statistics import all_agree
from rewardlab.reports.tables.scores import chance_text
from rewardlab.reports.tables.table import Table, columns_of
from rewardlab.reports.text import capitalised, counted, listed
from rewardlab.reports.verdicts import Leader, Verdict, Verdicts
from rewardlab.store.job import MAX_SEEDS

_MOST_NAMED = 2


def opening(verdicts: Verdicts) -> str:
    """What was found, in a sentence or two."""
    comparison, found = verdicts.comparison, verdicts.against_baseline
    if not found:
        is_apart = comparison.is_judged and comparison.unranked
        return (
            "No verdict: the cells were scored on different things, and are not ranked." if is_apart else ""
        )
    remedy = _what_would_settle(verdicts)
    if len(found) == 1:
        sentences = [_one(found[0], comparison), remedy and f"{capitalised(remedy)}."]
    else:
        sentences = [_several(found, comparison) + (f", and {remedy}." if remedy else ".")]
        sentences += [standing(verdicts.leaders[0], comparison)] if len(verdicts.leaders) == 1 else []
    if any(cell.record.has_failures for pair in verdicts.pairs for cell in pair):
        sentences.append("Failed seeds are left out.")
    return " ".join(filter(None, sentences))


def standing(leader: Leader, comparison: Comparison) -> str:
    name = leader.cell.name
    if leader.is_best:
        return f"{name} is best: it beats every other cell."
    if (other := leader.unbeaten) and other.scores and all_agree([leader.cell.mean or 0, other.mean or 0]):
        return f"{name} shares the {comparison.top} mean with {other.name}."
    leads = f"{name} has the {comparison.top} mean"
    if leader.unbeaten:
        return f"{leads}, but is not shown to beat {leader.unbeaten.name}."
    return f"{leads}, but some results are missing."


def verdict_table(verdicts: Verdicts) -> Table | None:
    comparison, found = verdicts.comparison, verdicts.against_baseline
    if not found:
        return None
    baseline = _common_baseline(found)
    is_uneven = len({len(cell.scores) for cell in comparison.cells}) > 1 or _is_sequential(found)
    rows = [
        {
            "baseline": "" if baseline else verdict.other.name,
            "difference": _difference(verdict, comparison),
            "result": verdict.result,
            "seeds compared": f"{len(verdict.scores)} vs {len(verdict.other_scores)}" if is_uneven else "",
            "seeds needed": _about(verdict.seeds_needed),
            "P(> baseline)": chance_text(verdict.cell, verdict.other, comparison),
        }
        for verdict in found
    ]
    keys, figures = key_columns([each.cell for each in found]), columns_of(rows, words=["baseline", "result"])
    title = f"Against the baseline, {baseline}" if baseline else "Against the baselines"
    return Table(title, keys, figures, _notes(verdicts, {key for row in rows for key in row if row[key]}))


def _notes(verdicts: Verdicts, columns: set[str]) -> list[str]:
    found, notes = verdicts.against_baseline, []
    if any(each.difference and each.difference.interval for each in found):
        together = f" for all {len(found):,} comparisons together" if len(found) > 1 else ""
        notes.append(f"Difference: the cell's mean less the baseline's, with a 95% interval{together}.")
    if any(each.result != "undecided" for each in found):
        notes.append(
            "A verdict shows that seeds like these score differently. A failure too rare to be among them "
            "could still even out the means."
        )
    if any(map(_never_varies, found)):
        notes.append("A difference has no interval where each cell's seeds all agree.")
    if _is_sequential(found):
        notes.append(
            "Seeds were added in rounds. A difference is that of the round that decided it, or of the last, "
            "and the means above are of all the seeds."
        )
    if any(len(cell.finished_scores) < len(cell.scores) for pair in verdicts.pairs for cell in pair):
        notes.append("Differences and results leave out the partial seeds, which the means above include.")
    if "seeds needed" in columns:
        notes.append(
            f"Seeds needed: in each cell, for an {POWER:.0%} chance to show a difference of that size."
        )
    if "P(> baseline)" in columns:
        notes.append("P(> baseline): the chance that a seed beats one of the baseline's; a tie counts half.")
    return notes


def _one(verdict: Verdict, comparison: Comparison) -> str:
    cell, baseline = verdict.cell.name, verdict.other.name
    relation = "undecided against" if verdict.result == "undecided" else f"{verdict.result} than"
    size = f": the difference is {_difference(verdict, comparison)}" if verdict.difference else ""
    return f"{cell} is {relation} {baseline}{size}."


def _several(found: list[Verdict], comparison: Comparison) -> str:
    clauses = []
    for result in ("better", "worse", "undecided"):
        own = [verdict for verdict in found if verdict.result == result]
        if len(own) == 1 and own[0].difference:
            clauses.append(f"{own[0].cell.name} is {result} (difference {_difference(own[0], comparison)})")
        elif own:
            names = [verdict.cell.name for verdict in own]
            is_named = len(own) <= _MOST_NAMED and len(own[0].cell.keys) == 1
            subject = listed(names) if is_named else counted(len(own), "cell")
            clauses.append(f"{subject} {'is' if len(own) == 1 else 'are'} {result}")
    return f"Against {_common_baseline(found) or 'their baselines'}: {'; '.join(clauses)}"


def _what_would_settle(verdicts: Verdicts) -> str:
    undecided = [verdict for verdict in verdicts.against_baseline if verdict.result == "undecided"]
    needed = [seeds for verdict in undecided if (seeds := verdict.seeds_needed)]
    fewest = fewest_seeds(verdicts.level)
    if undecided and all(max(len(each.scores), len(each.other_scores)) < fewest for each in undecided):
        return f"a verdict takes {fewest} or more finished seeds a cell"
    if not needed:
        return ""
    what = "a difference of that size" if len(undecided) == 1 else "the clearest of them"
    return f"it would take {_about(min(needed))} seeds a cell to settle {what}"


def _difference(verdict: Verdict, comparison: Comparison) -> str:
    return verdict.difference.text(comparison.places) if verdict.difference else ""


def _about(seeds: int | None) -> str:
    if seeds is None:
        return ""
    return f"over {MAX_SEEDS:,}" if seeds > MAX_SEEDS else f"about {float(f'{seeds:.2g}'):,.0f}"


def _common_baseline(found: list[Verdict]) -> str:
    name, *others = {verdict.other.name for verdict in found}
    return "" if others else name


def _never_varies(verdict: Verdict) -> bool:
    return all(len(scores) > 1 and all_agree(scores) for scores in (verdict.scores, verdict.other_scores))


def _is_sequential(found: list[Verdict]) -> bool:
    return any(verdict.cell.rounds or verdict.other.rounds for verdict in found)
