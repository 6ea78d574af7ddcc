from collections import Counter

import numpy as np
import polars as pl
import pytest

from geokin_models.geo import distance_m
from geokin_models.pois.index import Pois
from geokin_models.pois.taxonomy import RESIDENTIAL, SENSITIVE
from geokin_models.recommender.gravity import attraction
from geokin_models.recommender.recommender import Recommender
from geokin_models.recommender.settings import RecommenderSettings
from geokin_schemas.errors import GeokinError
from geokin_schemas.history import STAY, History

DAY_S = 86_400


def street(categories, spacing_km=1.0):
    """POIs up the Greenwich meridian, named by their number."""
    numbers = np.arange(len(categories))
    columns = {"id": [f"p{n}" for n in numbers], "name": [f"Place {n}" for n in numbers], "category": categories}
    return Pois.from_frame(pl.DataFrame(columns | {"lat": 40 + numbers * spacing_km / 111.2, "lon": 0.0}))


def history(kilometres, sleeps_at=None):
    rows = [(day * DAY_S + 43_200, day * DAY_S + 46_800, 40 + km / 111.2, 0) for day, km in enumerate(kilometres)]
    if sleeps_at is not None:
        rows.append((100 * DAY_S - 3600, 100 * DAY_S + 25_200, 40 + sleeps_at / 111.2, 0))
    return History(np.array(rows, STAY))


def recommend(pois, own, others, scores=None, **changes):
    recommender = Recommender(RecommenderSettings.of(**changes), pois)
    mine, *theirs = recommender.footprints([own, *others])
    return recommender.recommend(own, mine, theirs, [0.5] * len(others) if scores is None else scores)


def ids(places):
    return [place.id for place in places]


def test_a_place_comes_with_its_name_source_id_and_reason():
    (place,) = recommend(street(["cafe", "museum"]), history([0]), [history([0, 1])] * 3 + [history([0, 7])])
    assert (place.id, place.name, place.category) == ("p1", "Place 1", "museum")
    assert place.reason == "visited by 3 similar users"
    assert place.score == 1


def test_two_users_are_too_few_however_often_they_go():
    assert recommend(street(["cafe"] * 2), history([0]), [history([1] * 9)] * 2 + [history([0])]) == []


def test_the_floor_of_three_users_cannot_be_lowered():
    with pytest.raises(ValueError, match="min_users"):
        RecommenderSettings.of(min_users=2)


@pytest.mark.parametrize("category", [*sorted(SENSITIVE | RESIDENTIAL), "Krankenhaus", ""])
def test_a_home_or_a_sensitive_or_unknown_place_is_never_recommended(category):
    places = recommend(street(["cafe", category, "park"]), history([0]), [history([1, 2])] * 5, exclude=())
    assert ids(places) == ["p2"]


def test_a_visit_to_a_clinic_is_no_vote_for_the_cafe_next_door():
    assert recommend(street(["health", "cafe"], spacing_km=0.03), history([1]), [history([0])] * 5) == []


@pytest.mark.parametrize("position", [0, 2, 4])
def test_the_poi_beside_a_similar_users_home_is_not_recommended_when_friends_visit(position):
    others = [history([1, 2])] * 4
    others.insert(position, history([1, 2], sleeps_at=1.03))
    assert ids(recommend(street(["cafe"] * 3), history([0]), others)) == ["p2"]


def test_a_place_out_of_reach_is_left_out():
    pois, others = street(["cafe"] * 3, spacing_km=20), [history([20, 40])] * 3
    assert ids(recommend(pois, history([0]), others)) == ["p1"]
    assert ids(recommend(pois, history([0, 30]), others)) == ["p1", "p2"]


def test_a_place_too_close_to_tell_from_a_visited_one_counts_as_visited():
    pois = street(["cafe"] * 5, spacing_km=0.015)
    assert ids(recommend(pois, history([0]), [history([0.015, 0.06])] * 3)) == ["p4"]


def test_the_poi_that_names_a_distant_stay_is_not_new_to_that_user_and_gets_no_vote_from_them():
    pois = street(["cafe"] * 3)
    assert ids(recommend(pois, history([1.15]), [history([1, 2])] * 3)) == ["p2"]
    assert ids(recommend(pois, history([0]), [history([1.15, 2])] * 3)) == ["p2"]


def test_nobody_and_nothing_give_an_empty_list():
    pois = street(["cafe"] * 2)
    assert recommend(pois, history([0]), []) == []
    assert recommend(pois, history([]), [history([1])] * 3) == []
    assert recommend(pois, history([0]), [history([])] * 3) == []
    assert recommend(pois, history([0]), [history([1])] * 3, [0.0] * 3) == []


def test_an_unknown_category_to_exclude_is_refused():
    with pytest.raises(GeokinError, match="ofice"):
        Recommender(RecommenderSettings.of(exclude=["ofice"]), street(["cafe"]))


def test_of_two_equal_places_the_one_near_the_newest_stay_comes_first():
    pois, others = street(["cafe"] * 10), [history([1, 8])] * 3
    assert ids(recommend(pois, history([0, 9]), others)) == ["p8", "p1"]
    assert ids(recommend(pois, history([9, 0]), others)) == ["p1", "p8"]


def test_of_two_equal_places_the_one_with_no_rivals_around_it_comes_first():
    found = ids(recommend(street(["cafe"] * 23), history([10]), [history([0, 20, 21, 22])] * 3))
    assert found[:2] == ["p0", "p20"]


def literal_attraction(votes, places, stays):
    pull = []
    for index, (vote, place) in enumerate(zip(votes, places, strict=True)):
        apart_m = [distance_m(*place, *stay) for stay in stays[::-1][:16]]
        nearness = sum((1 + (m / 50) ** 2) ** -0.25 / nth**2 for nth, m in enumerate(apart_m, 1))
        rivals = {*range(min(128, len(votes))), index}
        rivalry = sum(votes[rival] / (1 + (distance_m(*place, *places[rival]) / 3000) ** 2) for rival in rivals)
        pull.append(vote * nearness / rivalry**0.7)
    return np.array(pull) / sum(pull)


@pytest.mark.parametrize("centre", [(40, -74), (-17, 180), (89.8, 0)])
def test_attraction_is_the_literal_formula_anywhere_on_earth(centre):
    rng = np.random.default_rng(0)
    places, stays = (rng.normal(centre, 0.03, (count, 2)) for count in (150, 20))
    places[:, 1], votes = (places[:, 1] + 180) % 360 - 180, np.sort(rng.random(150))[::-1].copy()
    found = attraction(votes, *places.T.copy(), *stays.T.copy())
    assert found == pytest.approx(literal_attraction(votes, places, stays), rel=0.01)


def test_lists_equal_the_literal_ones_call_after_call():
    rng, pois = np.random.default_rng(0), street(["cafe"] * 30)
    recommender = Recommender(RecommenderSettings.of(length=5, reach_m=2500), pois)
    for _ in range(30):
        own, *others = [set(rng.integers(30, size=rng.integers(1, 12)).tolist()) for _ in range(25)]
        scores = rng.random(len(others))
        votes, voters = Counter(), Counter(place for places in others for place in places)
        for score, places in zip(scores, others, strict=True):
            votes.update(dict.fromkeys(places, score**1.5 / len(places) ** 0.5))
        new = [place for place in votes if voters[place] >= 3 and place not in own]
        positions = ([(40 + km / 111.2, 0.0) for km in places] for places in (new, own))
        shares = Counter(dict(zip(new, literal_attraction([votes[p] for p in new], *positions), strict=True)))
        best = [place for place, _ in shares.most_common() if min(abs(place - km) for km in own) <= 2][:5]

        mine, *theirs = recommender.footprints([history(places) for places in [own, *others]])
        found = recommender.recommend(history(own), mine, theirs, scores)
        assert ids(found) == [f"p{place}" for place in best]
        assert [place.score for place in found] == pytest.approx([shares[place] for place in best], abs=2e-4)
