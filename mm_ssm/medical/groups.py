"""The cases that must stay on one side of a split: one patient's, one video's, and near-duplicates."""

import re
from bisect import bisect_left
from collections.abc import Hashable, Sequence

from .duplicates import join, members_by
from .errors import DataError
from .layouts import Layout
from .pairing import Case

OWNER = r'(?<![a-z])(?:patient|pat|subject|subj|sub|case|video|vid|sequence|seq)[ _-]?\d+'
# The first that finds its least number of owners in a dataset's names is used. Fewer than three cannot fill train, val
# and test. The last two need more, since a few folders or numbers are more likely diagnoses, sites or years.
NAME_RULES = {
    'the patient, case or video in their names': (rf'({OWNER})', 3),
    'what precedes the slice or frame number in their names': (r'(.*\d.*?)[ _/-](?:slice|frame|z)[ _-]?\d+$', 3),
    'their numbered folder': (r'((?:[^/]*/)*?[^/]*\d[^/]*)/', 3),
    'their folder': (r'^(.*)/', 10),
    'the first number in their names': (r'^((?:.*/)?[^/\d]*\d+)(?:[ _.-][^/]*)?$', 5),
}


def group_cases(
    cases: Sequence[Case], duplicates: list[int], patients: Sequence[str | None], layout: Layout, group_by: str | None
) -> tuple[list[int], list[str]]:
    """Each case's group, and what the groups were made by. `group_by` is a pattern, or 'duplicates' for those only."""
    names = [case.name for case in cases]
    rules: dict[str, Sequence[Hashable]] = {}
    if group_by is None:
        rules['DICOM patient'] = patients
        if layout.videos:
            stems = [name.rpartition('/')[2] for name in names]
            rules['video'] = [bisect_left(layout.videos, int(stem)) if stem.isdecimal() else None for stem in stems]
        for reason, (pattern, least) in NAME_RULES.items():
            if len(members_by(owners := _owners(names, pattern))) >= least:
                rules[reason] = owners
                break
        # An anonymiser may give everyone the same ID.
        rules = {why: keys for why, keys in rules.items() if why == 'video' or len(members_by(keys)) > 1}
    elif group_by != 'duplicates':
        try:
            rules[repr(group_by)] = owners = _owners(names, group_by)
        except re.error as error:
            raise DataError(f'group_by={group_by!r} is not a regular expression ({error}).') from error
        if None in owners:
            raise DataError(f'{cases[owners.index(None)].image}: group_by={group_by!r} matches nothing in its name.')
    links = {why: [link for link in members_by(keys) if len(link) > 1] for why, keys in rules.items()}
    groups = join(len(cases), [*members_by(duplicates), *(link for found in links.values() for link in found)])
    return groups, [why for why, found in links.items() if found]


def _owners(names: Sequence[str], pattern: str) -> list[Hashable]:
    matches = map(re.compile(pattern, re.IGNORECASE).search, names)
    return [found and (found[found.lastindex or 0]).casefold() for found in matches]
