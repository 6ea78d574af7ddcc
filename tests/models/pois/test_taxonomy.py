import tomllib
from collections import Counter
from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geokin_models.pois import taxonomy
from geokin_models.pois.taxonomy import CATEGORIES, NOT_A_PLACE, RESIDENTIAL, SENSITIVE, category_of

LABELS = {
    "cafe": ["Café", "COFFEE SHOPS", "coffee_shop", "amenity=cafe", "Food>Tea Room", "餐饮服务;咖啡厅;星巴克咖啡"],
    "restaurant": ["Dining and Drinking > Restaurant > Pierogi Spot", "美食;中餐厅", "餐饮服务;中餐厅;火锅店"],
    "bar": ["Sports Bar", "Hotel Bar", "amenity>pub"],
    "shop": ["shop=golf", "shop=coffee", "shop=yes", "Pet Store", "购物服务;体育用品店;耐克"],
    "grocery": ["shop=wine", "shop=convenience;hairdresser", "Groceries", "购物服务;超级市场;超市"],
    "home": ["landuse=residential", "building=apartments", "Home (private)", "商务住宅;住宅区;住宅小区"],
    "office": ["office=telecommunication", "商务住宅;楼宇;商务写字楼", "房地产;写字楼"],
    "hotel": ["tourism=apartment", "bed_and_breakfast", "Bed & Breakfast"],
    "university": ["Medical School", "科教文化服务;学校;高等院校"],
    "station": ["railway=station", "交通设施服务;地铁站;地铁站"],
    "health": ["oncologist", "Doctor's Office", "health_care>weight_loss_service", "healthcare=yes"],
    "pharmacy": ["医疗保健服务;医药保健销售店;药房", "Drugstore / Pharmacy"],
    "lgbt": ["Nightlife Spot>Bar>Gay Bar"],
    NOT_A_PLACE: [
        "amenity=bench",
        "amenity=never_heard_of_it",
        "building=yes",
        "shop=vacant",
        "public_transport>platform",
        "ATMs",
        "Travel & Transport>Road",
        "交通设施服务;公交车站;公交车站相关",
        "金融保险服务;自动提款机;中国工商银行ATM",
    ],
    None: ["Kaffeehaus", "zone 7", ""],
}


@pytest.mark.parametrize(("label", "category"), [(label, c) for c, labels in LABELS.items() for label in labels])
def test_labels_of_each_source(label, category):
    assert category_of(label) == category


SENSITIVE_LABELS = {
    "health": "GP surgery; Dental Office; Medical Supply Store; Blood Bank; Family Planning; Klinik; 门诊部; 醫院",
    "pharmacy": "Drug Store; Cannabis Store; Farmacia; shop=cannabis",
    "worship": "Churches; Church Hall; Jewish Community Center; Masjid; Église; 佛寺; shop=religion",
    "care": "Care Home; Women's Refuge; Refugee Camp; Soup Kitchen",
    "prison": "Probation Office; Detention Center",
    "cemetery": "Funeral Home; amenity=funeral_hall; 殡仪馆",
    "gambling": "Bingo Hall; Casino Hotel",
    "adult": "Sex Shop; Erotic Massage; Gentlemen's Club",
    "lgbt": "Gay Nightclub; Queer Bar; LGBTQ+ Community Center",
}


@pytest.mark.parametrize(("category", "labels"), SENSITIVE_LABELS.items(), ids=SENSITIVE_LABELS)
def test_common_spellings_of_sensitive_places(category, labels):
    assert {label: category_of(label) for label in labels.split("; ")} == dict.fromkeys(labels.split("; "), category)


def test_a_category_maps_to_itself():
    assert [category_of(name) for name in CATEGORIES] == list(CATEGORIES)
    assert set(CATEGORIES) >= SENSITIVE | RESIDENTIAL


def test_the_vocabulary_is_consistent():
    tables = tomllib.loads(files("geokin_models.pois").joinpath("taxonomy.toml").read_text("utf-8"))
    texts = [*tables["categories"].values(), tables["ignored"]["words"]]
    phrases = Counter(words for text in texts for words in set(map(taxonomy._words, text.split(","))))
    assert [words for words, count in phrases.items() if count > 1] == []
    assert set(tables["telling"]) <= SENSITIVE
    for rule in tables["osm"].values():
        named = {*rule.get("only", []), *rule.get("values", {}).values(), rule.get("otherwise", "")}
        assert named <= {*CATEGORIES, NOT_A_PLACE}


@given(st.text() | st.text("shop=>;| cafe咖啡"))
def test_any_text_is_a_category_or_not(label):
    assert category_of(label) in {*CATEGORIES, NOT_A_PLACE, None}
