import base64
import inspect
import json
import random

import pytest

from ctxmode.tokens.estimate import estimate
from tests.support.prompts import text_tokens

RNG = random.Random(0)
SAMPLES = {
    "English": "We moved the launch to Friday, since Priya can't review the contract before then.",
    "Chinese": "请帮我查一下订单的物流状态，如果明天还不到就直接退款，不要给我打电话。",
    "Chinese menu": "宫保鸡丁、麻婆豆腐、蒜蓉粉丝蒸扇贝、酸辣藕片、葱爆羊肉、韭菜猪肉馅饺子",
    "spaced Chinese": "请 帮 我 查 一 下 订 单",
    "traditional Chinese": "請幫我查一下訂單的物流狀態，如果明天還不到就直接退款。",
    "Japanese": "明日の会議は午後三時からです。資料を忘れないでください。",
    "Korean": "내일 회의는 오후 세 시에 시작합니다. 자료를 잊지 마세요.",
    "Russian": "Завтра совещание начнётся в три часа, не забудьте документы.",
    "Arabic": "يبدأ الاجتماع غدا في الساعة الثالثة، لا تنس الأوراق.",
    "Finnish": "Huominen kokous alkaa kolmelta, älä unohda asiakirjoja.",
    "code": inspect.getsource(json.decoder),
    "numbers": json.dumps([[RNG.random(), RNG.randrange(9999)] for _ in range(200)]),
    "base64": base64.b64encode(RNG.randbytes(3000)).decode(),
    "hex": RNG.randbytes(2000).hex(),
    "emoji": "👩‍👩‍👧 🫠🦩🇳🇴 ✅",
    "controls": "\0\x01\x1b\ud83d",
}


@pytest.mark.parametrize("name", SAMPLES)
def test_the_estimate_is_above_the_count_but_not_double(name):
    exact = text_tokens(SAMPLES[name], "o200k_base")
    assert exact <= estimate(SAMPLES[name]) < 2 * exact


def test_the_list_of_one_token_characters_agrees_with_the_vocabulary():
    for character in map(chr, range(0x4E00, 0xA000)):
        assert (estimate(character) == 1) == (text_tokens(character, "o200k_base") == 1)


@pytest.mark.parametrize("character", ' a1"中\n', ids=ascii)
def test_a_long_run_of_one_character_is_not_under_counted(character):
    assert estimate(character * 200_000) >= text_tokens(character * 20_000, "o200k_base") * 10
