"""How the memes of a study were drawn, from all its tables: the samples, their strata, and the draws that are lost."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from ...tables.label_store.cells import MEME_KEY, SAMPLE_KEY, plain_cell
from ...tables.label_store.keys import SampleKey
from ...tables.table import Row, Table
from ..statistics.draws import PICKED, Coding, Draw
from .draw_cells import read_draw
from .frames import Frames, could_reach

_BEYOND_LUCK = 0.001


@dataclass
class DrawnMemes:
    frames: Frames
    _draws: list[tuple[Draw, SampleKey | None]] = field(default_factory=list)
    _rounds: dict[SampleKey, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The memes that are left of each round of draws by chance."""
    _places: list[int] = field(default_factory=list)
    """Of each draw without a key, how many came before it."""
    _exported: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    """The same, for the draws by chance in each of Label Studio's exports."""
    _gone: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By frame: the memes that were drawn by chance and are no longer in the corpus."""
    _turns: dict[str, dict[int, tuple[int, int]]] = field(default_factory=lambda: defaultdict(dict))
    """By frame and row: the order of the draws by chance. Where they have none, it is that of their lines."""
    _with_time: set[int] = field(default_factory=set)
    _frame_sizes: dict[str, int] = field(default_factory=dict)
    _seen: set[object] = field(default_factory=set)

    def add(self, line: Row, row: int | None, table: Table | None = None) -> Draw | None:
        """`row` is None for a meme that is gone."""
        draw = read_draw(line, row or 0)
        if draw is None:
            return None
        sample = SampleKey.parse(plain_cell(line.cells.get(SAMPLE_KEY)))
        if row is None and sample and draw.by_chance:
            self._gone[sample.frame].add(plain_cell(line.cells.get(MEME_KEY)))
        if sample and draw.by_chance:
            self._frame_sizes[sample.frame] = draw.corpus_size or 0
        if row is not None:
            self._draws.append((draw, sample))
        if row is not None and draw.by_chance:
            turn = -1 if draw.taken_before is None else draw.taken_before
            self._turns[sample.frame if sample else ""].setdefault(row, (turn, line.line * (turn < 0)))
            if line.text("time"):
                self._with_time.add(row)
        if sample and sample.drawn:
            if draw.by_chance:
                self._rounds[sample].add(plain_cell(line.cells.get(MEME_KEY)) or str(draw.pool))
        elif (place := draw.taken_before) is not None and (row, draw.drawn, place) not in self._seen:
            self._seen.add((row, draw.drawn, place))
            self._places.append(place)
            if draw.by_chance and table and table.find("annotator"):
                self._exported[table.source].add(place)
        return draw

    def missing(self) -> int:
        """How many memes of these rounds were drawn by chance, and are in none of the tables."""
        count = sum(max(sample.drawn - len(memes), 0) for sample, memes in self._rounds.items())
        for places in self._exported.values():
            # Without keys, only the gaps between the first and the last can be seen.
            first, last = min(places), max(places)
            count += max(last - first + 1 - sum(first <= place <= last for place in self._places), 0)
        return count

    def skipped(self, coding: Coding) -> set[int]:
        """The blank draws by chance that have a time, or were passed over for a later one. The rest are not reached."""
        has_label = coding.source_of(coding.votes) >= 0
        skipped = set()
        for turns in self._turns.values():
            reached = [turn for row, turn in turns.items() if has_label[row] or row in self._with_time]
            last = max(reached, default=(-2, 0))
            skipped |= {row for row, turn in turns.items() if turn <= last and not has_label[row]}
        # A design of the user's own is listed stratum by stratum, so its end is not like the rest.
        own_design = [draw for draw in coding.draws.values() if draw.is_of_own_design]
        if len({draw.probability for draw in own_design}) > 1:
            skipped |= {draw.row for draw in own_design if not has_label[draw.row]}
        return {row for row in skipped if coding.draws[row].by_chance}

    def singled_out(self) -> int:
        """How many more drawn memes were deleted than their part of all deletions, where luck cannot explain it."""
        if not self._gone:
            return 0
        from scipy.special import bdtrc

        count = 0
        for frame, gone in self._gone.items():
            copies, size = self.frames.copies_in(frame), self._frame_sizes[frame]
            if copies is None or not size:
                continue
            left = {draw.row for draw, sample in self._draws if draw.by_chance and sample and sample.frame == frame}
            drawn, part_deleted = len(left) + len(gone), max(1 - (copies > 0).sum() / size, 0)
            if bdtrc(len(gone) - 1, drawn, part_deleted) < _BEYOND_LUCK:
                count += len(gone) - round(drawn * part_deleted)
        return count

    def settle(self, coding: Coding, assume_random: bool, is_final: bool) -> list[tuple[Draw, SampleKey | None]]:
        """Gives `coding` its draws and strata. Returns the draws by chance whose frame is unknown.

        Those speak for no other meme, unless `assume_random`. `is_final` is whether no more draws will follow.
        """
        named = {sample.frame for _, sample in self._draws if sample}
        known = {frame for frame in named if self.frames.copies_in(frame) is not None}
        unplaced = {
            (draw, sample)
            for draw, sample in self._draws
            if draw.by_chance and not (sample.frame in known if sample else could_reach(draw, coding.size))
        }
        if unplaced and is_final and (strata := self.frames.strata_by_size(self._draws)) is not None:
            answered = {strata[draw.row] for draw, _ in self._draws if draw.by_chance and draw.row in coding.votes}
            if len(answered) > strata.max() and all(sample for _, sample in unplaced):
                coding.strata = strata
                for draw, _ in self._draws:
                    coding.record(draw)
                return []
        frames = {}
        for draw, sample in self._draws:
            is_unplaced = (draw, sample) in unplaced
            coding.record(replace(draw, drawn=PICKED) if is_unplaced and not assume_random else draw)
            if sample and draw.by_chance and not is_unplaced and coding.draws[draw.row] is draw:
                frames[draw.row] = sample.frame
        self.frames.stratify(coding, frames)
        return [pair for pair in self._draws if pair in unplaced]
