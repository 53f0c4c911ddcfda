"""The ends of sentences within a line. In the examples, a bar marks each end."""

import pytest
from helpers.splitting import assert_split_at_bars

WITHIN_A_LINE = {
    "curly quotes": "She sighed.| “We lost.| If Jo had played, we would have won.| It is over.”| He left.",
    "straight quotes": 'He said, "It broke.| Had I known, I would have waited."| "Why?| Tell me."',
    "single quotes": "'It broke.| I wish I'd known.'| ‘Why?| You couldn’t have.’| Nobody knew.",
    "guillemets": "«It broke.| We left.»| It rained.",
    "brackets": "We left.| (It was late.| The bus had gone.)| [It rained.| We ran.]| That is all.",
    "a speaker": '"Why?" said Tom.| "Go!" Ann cried.| "Now?" I asked.| "Yes."| Tom said nothing.',
    "broken speech": "“But I thought--”| He stopped.| “You—” she began.",
    "an exclamation": "Oh! how I wish I had stayed!| Alas! it was too late.",
    "inch marks": 'The 24" screen is dim.| The 27" would have fit.| He is 6\' 2".| So am I.| We left.',
    "apostrophes": "The '90s were fun.| The boys' dog ran.| It was Ann's.| Rock 'n' roll lives.",
    "smileys": "It came late :( but works.| I like it. :)| Sad :-(| If only it were red ;)| We wait.",
    "a smiley in a conditional": "If I had known :( I would have left.| It is fine 🙂| The end.",
    "numbers": "(3) We met.| It rained.| 4. We left.| b) It was cold.| IV. We slept.| 2.1. It ended.",
    "titles": "If Mr. Will Ames had met Ms. May or Dr. J. R. Hart, e.g. On Tuesday, he would know.",
    "abbreviations": "It is No. 5 in the U.S. Army.| We left at 5 p.m. on Jan. 3 for the U.S.| It rained.",
    "words like abbreviations": "Ask me.| Bob was ill.| Ann said no.| I left in May.| Tom will miss.| Go.",
    "lower case": "it was ok.| wish i had gone.| so what?| ask me.| i met dr. lee at 5 p.m. today!| fine",
    "lower case in quotes": 'she said "we lost.| it is over."| i wish we had won.',
    "an ellipsis": "If only... well, no matter…| We left.| If I had known… I would have come.",
    "addresses": "See example.com/a?b=C or ASP.NET for 3.5 days.| It rained.|We left.",
    "a footnote": "It rained.[2]| We left.",
    "footnote marks": 'It rained.4| We sat.5,7| "Go."8-10| It was 2019.11| It ended.²| We left. [3]| Fine.',
    "numbers that are no footnotes": "Roy et al.12 put 3.5 Euros in Fig.2 Left, v2.12 Beta or No.5 Road.",
    "a case": "It lost.| See Ott v. Vale Elec. Co., 9 F. Supp. 3d 1, 4 (D. Mass. 2014).| Id. at 5.| True.",
    "a rule": "Had Fed. R. Civ. P. 56 or Pub. L. No. 9-1, 80 Stat. 7 applied, it would have won.| So be it.",
    "a record": "It conceded, Tr. of Oral Arg. 41, that Treas. Reg. 4 and 9 Fed. Appx. 7 apply.| So be it.",
    "a subsection": "It is barred by Rule 8(b).| Ott agrees (see part I).| Vale does not.",
    "a history": "Ott, 2 F.3d 8 (1st Cir.) (en banc), cert. denied, 5 S. Ct. 9 (Mass. App. 1994), differs.",
    "a paper": "If Roy et al. (2020) had used Eqs. 2 and 3 (Fig. S1), S. aureus would have grown.| It died.",
    "a last abbreviation": "It is in Roy et al.| Lee sued Acme Corp.| We asked the Fed.| It is art.| Go.",
    "names like abbreviations": "I owe Ann.| Okay, ask Ed.| Let's go.",
    "a list on one line": "We need: |• more time |• less talk;| -a plan; and| -a vote.",
    "a heading on one line": "FOREIGN TRADE| Exports rose.| TAXES| The rate fell.| NASA Langley grew.",
    "an unlisted abbreviation": "If Suppl. C or Illustr. D2, the map, had come, we would know.| It rained.",
    "an abbreviation before brackets": "Had the Depos. (p. 4), the map or the log been kept, we would know.",
    "an abbreviation that is no word": "If it had been Rosa subvar. alba, it would have lived.| it died.",
    "an editor's note": "It shut.[by whom?]| It fell.[a][citation needed]| We left.| [T]he rest stayed.",
    "shouting": "I REALLY WISH Ann had come.",
}


@pytest.mark.parametrize("kind", WITHIN_A_LINE)
def test_a_line_is_split_at_its_sentences(kind):
    assert_split_at_bars(WITHIN_A_LINE[kind])
