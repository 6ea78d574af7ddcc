"""Keeps similar-user lists and recommendations up to date as histories change."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from geokin.ranking.lists import Lists
from geokin.ranking.pace import Allowance, Queue
from geokin.ranking.records import Records, decimals_of
from geokin.settings import Settings
from geokin_models.localtime import DAY_S
from geokin_models.semantic.model import Model
from geokin_models.similarity.population import Population
from geokin_models.similarity.ragged import Users, grown
from geokin_models.similarity.search import Effort
from geokin_schemas.history import History
from geokin_schemas.outputs import Output, Recommendations, SimilarUsers

_BULK = 0.25  # once this share of the users has changed, iuf is out of date
_QUIET_S = 0.2
_MANY_USERS, _ADVISERS_OF_MANY = 20_000, 40  # past this many users, places are drawn from fewer, to save memory
_LONGEST_STEP_S = 0.1


class Ranker:
    """Holds everybody's histories, and ranks the users that it `owns`. One thread calls it.

    A change is dealt with at once, under the iuf of the moment. A refresh counts iuf, rebuilds the index and the tree,
    and then sweeps over every list. It is paced to a tenth of the time.
    """

    def __init__(self, settings: Settings, model: Model | None, owns: Callable[[str], bool] = lambda _: True) -> None:
        self._settings, self._owns = settings.ranking, owns
        self.population = Population(settings.similarity, model, settings.ranking.dormant_days * DAY_S)
        self._depth = max(settings.ranking.length, settings.recommender.neighbours if model else 0)
        least = max(settings.ranking.min_score, 10.0 ** -decimals_of(settings))
        self._lists = Lists(settings.ranking.length, self._depth, least)
        self._records = Records(settings, model, self.population, self._lists)
        self._unadmitted = Queue()  # whose histories changed, and are not in the index yet
        self._moved = Queue()  # who must be searched for, and offered to others
        self._stale = Queue()  # whose lists may not be sent before a search
        self._unswept = Queue()  # whose lists are from before the last refresh
        self._unsent = Queue()
        self._queues = (self._unadmitted, self._moved, self._stale, self._unswept, self._unsent)
        self._unweighed = Queue()  # whose histories changed after iuf was counted
        self._was_listed = np.zeros(0, np.bool_)
        self._rebuilding: Iterator[None] | None = None
        self._allowance = Allowance()
        self._applied_at = 0.0
        self._turn = 0
        self._outputs: list[Output] = []

    @property
    def settled(self) -> bool:
        return not (self._outputs or self._rebuilding or any(self._queues) or self._refresh_needed())

    def apply(self, histories: Mapping[str, History | None]) -> None:
        """Stores changed histories; None erases a user. The work is left to `drain`."""
        if not histories:
            return
        store = self.population.store
        if names := [name for name, history in histories.items() if history is None and name in store.numbers]:
            for name in names:
                self._outputs += self._records.tombstones(name, store.numbers[name])
            erased = self.population.erase(names)
            self._disown(erased)
            self._note(erased)
        present = {name: history for name, history in histories.items() if history is not None}
        users = self.population.put(present)
        many = len(store.numbers) > max(_MANY_USERS, self._settings.exhaustive_users)
        self._lists.set_depth(max(self._settings.length, min(self._depth, _ADVISERS_OF_MANY)) if many else self._depth)
        for part in (*self._queues, self._unweighed, self._lists, self._records):
            part.grow(len(store))
        owned = np.fromiter(map(self._owns, present), np.bool_, len(present))
        gained = owned & ~self._lists.table.owned[users]
        self._lists.reset(users[gained], owned=True)
        self._lists.reset(users[~owned], owned=False)
        self._note(users[gained | self.population.changed[users]])
        self._applied_at = time.monotonic()

    def adopt(self, users: Iterable[str], last: Iterable[Output]) -> None:
        """Takes these users over, given the last records committed for them. Anything drained since is forgotten."""
        numbers = self.population.store.numbers
        adopted = self._forget(users)
        self._lists.reset(adopted, owned=True)
        self._stale.waiting[adopted] = True
        for topic, _, key, record in last:
            if isinstance(record, SimilarUsers | Recommendations):
                if (user := numbers.get(record.user)) is None:
                    self._outputs.append(Output(topic, record.user, key, None))
                else:
                    self._records.remember(user, record)
                    self._lists.table.owned[user] = self._stale.waiting[user] = True

    def release(self, users: Iterable[str]) -> None:
        """Stops ranking these users. They stay in others' lists."""
        self._forget(users)

    def drain(self, budget_s: float | None = None) -> list[Output]:
        """Works for about `budget_s`, or until settled, and returns the records that changed."""
        deadline = math.inf if budget_s is None else time.monotonic() + budget_s
        step_s = _LONGEST_STEP_S if budget_s is None else min(budget_s / 2, _LONGEST_STEP_S)
        while self._step(step_s, paced=budget_s is not None) and time.monotonic() + step_s / 2 < deadline:
            pass
        outputs, self._outputs = self._outputs, []
        return outputs

    def why_no_list(self, user: str) -> str:
        """Why a user's list is empty, in a few words."""
        population, settings = self.population, self.population.settings
        number = population.store.numbers.get(user)
        if not self.settled:
            return "ranking is still under way"
        if number is None or not population.store.stays.length[number]:
            return "no stays"
        if not population.layers.semantic_share and not len(population.layers.places):
            return "these settings score only semantic layers, and there is no model"
        if not population.scored[number]:
            enough = "no stays" if settings.min_stays == 1 else f"fewer than {settings.min_stays} stays"
            return enough + " at weekends" * settings.weekends_only + " away from home" * settings.ignore_home
        if np.count_nonzero(population.listed) == population.listed[number]:
            return "there is nobody else to list"
        if self._settings.min_score:
            return f"nobody scores more than ranking.min_score, {self._settings.min_score:g}"
        if len(population.search(np.array([number]), self.effort())[1]):
            return "what they share with others, nearly everybody shares"
        if population.profiles.length[number]:
            if not population.profiles.of(number)["value"].any():
                return "everybody visits the same kinds of place, which therefore count for nothing"
            return "nobody else visits the same kinds of place"
        unlabelled = ["no stay is near a POI"] * bool(population.layers.semantic_share)
        return ", and ".join(unlabelled + ["nobody else visits the same places"] * bool(len(population.layers.places)))

    def effort(self, offer: bool = False) -> Effort:
        """How hard a search tries at this size of population. One that is also for others' lists tries harder."""
        settings, size, depth = self._settings, len(self.population.store), self._lists.table.entries.shape[1]
        if self._exhaustive:
            return Effort(settings.length, depth, probed=0, scored=size, crowd=size)
        scored = max(settings.scored_users, 2 * settings.length) * (2 if offer else 1)
        return Effort(settings.length, depth, settings.probed_users, scored, settings.crowd_users)

    def _note(self, users: Users) -> None:
        self._unadmitted.waiting[users] = self._unweighed.waiting[users] = True
        self._records.history_changed(users)

    def _forget(self, names: Iterable[str]) -> Users:
        names, numbers = set(names), self.population.store.numbers
        users = np.array([numbers[name] for name in names if name in numbers], np.int64)
        self._disown(users)
        self._outputs = [output for output in self._outputs if output.user not in names]
        return users

    def _disown(self, users: Users) -> None:
        self._lists.reset(users, owned=False)
        self._records.forget(users)

    @property
    def _exhaustive(self) -> bool:
        return len(self.population.store.numbers) <= self._settings.exhaustive_users

    def _refresh_needed(self) -> bool:
        changed = len(self._unweighed)
        return changed > 0 and (self._exhaustive or self._outdated(changed) or self.population.index.bloated)

    def _outdated(self, changed: int) -> bool:
        return changed > _BULK * len(self.population.store.numbers)

    def _refresh_due(self, paced: bool) -> bool:
        if not paced:
            return self._refresh_needed()
        if not self._unweighed:
            return False
        quiet = time.monotonic() > self._applied_at + _QUIET_S
        backlog = self._outdated(len(self._unadmitted) + len(self._moved))
        if self.population.index.bloated or (backlog and (quiet or self._allowance.left)):
            return True  # cheaper than dealing with the changes one by one
        if self._unswept:
            return quiet and self._allowance.left and self._refresh_needed()
        return self._allowance.full or (quiet and self._allowance.left and self._refresh_needed())

    def _step(self, step_s: float, paced: bool) -> bool:
        """Does the most urgent piece of work, if there is any."""
        started = time.monotonic()
        if self._rebuilding or self._refresh_due(paced):
            self._rebuilding = self._rebuilding or self._rebuild()
            if next(self._rebuilding, False) is False:
                self._rebuilding = None
            self._allowance.spend(time.monotonic() - started)
            return True
        self._turn += 1
        searches = [self._moved, self._stale] if self._turn % 4 else [self._stale, self._moved]
        searches.insert(2 if self._turn % 9 else 0, self._unswept)
        if (queue := next(filter(None, [self._unadmitted, self._unsent, *searches]), None)) is None:
            return False
        users = queue.take()
        if queue is self._unadmitted:
            self._admit(users)
        elif queue is self._unsent:
            self._send(users)
        else:
            self._search(users, offer=queue is self._moved)
        seconds = time.monotonic() - started
        queue.took(len(users), seconds, step_s)
        if queue is self._unswept:
            self._allowance.spend(seconds)
        return True

    def _rebuild(self) -> Iterator[None]:
        moved = self._unadmitted.waiting | self._moved.waiting
        bulk = self._outdated(int(moved.sum()))
        # Exact lists come from the sweep alone, so that they cannot depend on the order of the changes.
        self._moved.waiting[:] = moved & (not bulk and not self._exhaustive)
        self._stale.waiting |= moved & (not bulk)
        self._unadmitted.waiting[:] = self._unweighed.waiting[:] = False
        yield from self.population.rebuild()
        self._drop_the_unlisted()
        self._unswept.waiting[:] = self._lists.table.owned

    def _admit(self, users: Users) -> None:
        self.population.admit(users)
        self._moved.waiting[users] = True
        self._drop_the_unlisted()

    def _drop_the_unlisted(self) -> None:
        listed = self.population.listed
        gone = grown(self._was_listed, len(listed))[: len(listed)] & ~listed
        if gone.any():
            self._stale.waiting[self._lists.holding(gone)] = True
        self._was_listed = listed.copy()

    def _search(self, users: Users, offer: bool) -> None:
        population = self.population
        size, owned = len(population.store), self._lists.table.owned[users]
        users = users[owned | (offer & population.listed[users])]
        found = population.search(users, self.effort(offer), self._lists.followers(users, size) if offer else None)
        edited, lacking = self._lists.update(users, found, population.listed, population.name_rank, offer)
        self._stale.waiting[users] = self._unswept.waiting[users] = False
        self._stale.waiting[lacking] = True
        self._unsent.waiting[users] = self._unsent.waiting[edited] = True

    def _send(self, users: Users) -> None:
        self._outputs += self._records.changed(users[self._lists.table.owned[users] & ~self._stale.waiting[users]])
