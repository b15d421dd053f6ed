"""Praat's backslash trigraphs, which it shows as the letters that they stand for."""

# ruff: noqa: RUF001
from __future__ import annotations

import re
import unicodedata

# Two characters, then the letter or mark that Praat's "Convert to Unicode" makes of them.
_LETTERS = r"""
'1ˈ '2ˌ 'a' .fˑ 9-ʢ 9eʕ :fː ?-ʡ ?gʔ A"Ä A'Á A;Ą A^Â A`À AeÆ AlΑ AoÅ A~Ã BeΒ C'Ć C,Ç C<Č CiΧ D-Đ
D<Ď DeΔ E"Ë E'É E;Ę E<Ě E^Ê E`È EpΕ EtΗ FIﬁ FLﬂ FiΦ G<Ǧ G^ʛ GaΓ I"Ï I'Í I^Î I`Ì IoΙ KaΚ L/Ł LaΛ
MuΜ N'Ń N<Ň NuΝ N~Ñ O"Ö O'Ó O.ʘ O/Ø O:Ő O^Ô O`Ò Oeɶ OmΩ OnΟ O|∅ O~Õ PiΠ PsΨ R<Ř RoΡ S'Ś S<Š SiΣ
T<Ť TaΤ TeΘ ThÞ U"Ü U'Ú U:Ű U^Û U`Ù UoŮ UpΥ XiΞ Y"Ÿ Y'Ý Z!Ż Z'Ź Z<Ž ZeΖ [f[ ]f] ^9ˁ ^?ˀ ^Gᶭ ^Hʱ
^Mᵚ ^Nᵑ ^Yᶣ ^fᶠ ^gˠ ^hʰ ^jʲ ^lˡ ^mᵐ ^nⁿ ^sˢ ^wʷ ^xˣ ^yʸ ^|↑ _u‿ _|↓ a"ä a'á a;ą a^â a_ª a`à abɒ
aeæ alα aoå apʼ asɑ atɐ ayɒ a~ã b^ɓ bcʙ beβ bfβ bs\ c'ć c,ç c<č ccɕ cfχ ciχ ctɔ d-đ d.ɖ d<ď d^ɗ
deδ dhð e"ë e'é e-ɘ e;ę e<ě e^ê e`è efɛ epε erɜ etη f.ɽ f2ϕ fdƒ ffɸ fhɾ fiφ g<ǧ g^ɠ gaγ gcɢ gfɣ
gsɡ h-ħ h^ɦ hcʜ hjɧ hr˞ hsʊ htɥ i"ï i'í i-ɨ i^î i`ì icɪ idɿ ioι irʅ j-ɟ j^ʄ jcʝ kaκ kbɞ l-ɬ l.ɭ
l/ł laλ lcʟ lzɮ l~ɫ mjɱ mlɰ mtɯ muμ n'ń n.ɳ n<ň ncɴ ngŋ njɲ nuν n~ñ o"ö o'ó o-ɵ o/ø o2ϖ o:ő o^ô
o_º o`ò oeœ omω onο o~õ piπ psψ r.ɻ r<ř rcʀ rhɤ riʁ rlɺ roρ rtɹ s'ś s.ʂ s2ς s<š sUוּ shʃ siσ srɚ
ssß swə t.ʈ t2ϑ t<ť tSʧ taτ teθ tfθ thþ tsʦ u"ü u'ú u-ʉ u:ű u^û u`ù un_ uoů upυ vOוֹ vsʋ vtʌ wtʍ
xiξ y"ÿ y'ý ycʏ ytʎ z!ż z'ź z.ʐ z<ž zcʑ zeζ zhʒ |-ǂ |1ǀ |2ǁ |f|
"""
_MARKS = """
'^\u0301 +v\u031f -^\u0304 -v\u0320 0^\u030a 0v\u0325 3v\u0339 :^\u0308 :v\u0324 Dv\u033b
N^\u0306 Nv\u032a T(\u0318 T)\u0319 T^\u031d Tv\u031e Uv\u033a ^^\u0302 `^\u0300 cn\u031a
cv\u031c li\u0361 nv\u032f v^\u030c |v\u0329 ~<\u0334 ~^\u0303 ~v\u0330
"""
_MEANINGS = {entry[:2]: entry[2] for entry in (_LETTERS + _MARKS).split()}
_MEANINGS |= {f"{style} ": style for style in "%#^_"}  # which alone would start italics and so on
_TRIGRAPH = re.compile(r"\\(?:" + "|".join(map(re.escape, _MEANINGS)) + ")")


def without_trigraphs(text: str) -> str:
    r"""The text as Praat shows it. Any other backslash stays, as X-SAMPA needs.

    >>> without_trigraphs(r"\ng"), without_trigraphs(r"a\~^\:f")
    ('ŋ', 'ãː')
    """
    if "\\" not in text:
        return text
    return unicodedata.normalize("NFC", _TRIGRAPH.sub(lambda match: _MEANINGS[match[0][1:]], text))
