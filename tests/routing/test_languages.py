"""Other forms of a word are found in every language that has a stemmer, and English is left as it is."""

import pytest
from support import ids

ENGLISH = {"english.md": "# Herons\n\nThe heron stands in the reeds, and waits for a fish.\n"}

FORMS = {
    "Finnish, one word": ("Holvit", "holvista"),
    "Finnish": ("Avaimet ovat kaapissa, ja ovi on lukossa.", "kaapista"),
    "Hungarian": ("A kulcsok a szekrényben vannak.", "szekrények"),
    "Hungarian, one word": ("Szivattyúk", "szivattyúval"),
    "Turkish": ("Anahtarlar dolapta ve kapı kilitli.", "anahtarı"),
    "Turkish, one word": ("Yedeklemeler", "yedeklemeden"),
    "Romanian": ("Cheile sunt în dulapul de lângă ușă.", "dulapului"),
    "Swedish": ("Nycklarna", "nycklar"),
    "Danish": ("Nøglerne ligger i skabet.", "nøgle"),
    "Norwegian": ("Pumpene", "pumper"),
    "Dutch": ("De sleutels liggen in de kast.", "sleutel"),
    "German": ("Die Häuser", "Haus"),
    "French": ("Chevaux", "cheval"),
    "Spanish": ("Las bombas funcionan", "funcionando"),
    "Portuguese": ("Ferramentas guardadas", "guardar"),
    "Italian": ("Chiavi", "chiave"),
    "Greek": ("Οι συνδέσεις", "σύνδεση"),
    "Russian": ("Насосы", "насосами"),
    "Russian with stress": ("Насо́сы", "насос"),
    "Tamil": ("புத்தகங்கள்", "புத்தகம்"),
    "Arabic vowels": ("المُهَنْدِسُ", "المهندس"),
    "Arabic vowels in the task": ("المهندس", "مُهَنْدِسٌ"),
    "Arabic letters": ("إدارة المكتبة", "اداره"),
    "Arabic stretched": ("المضخـــة", "مضخة"),
    "Persian letters": ("کلید", "كليد"),
    "Hebrew points": ("מַפְתֵּחַ", "מפתח"),
    "a soft hyphen": ("Wasser\u00adpumpe", "Wasserpumpe"),
}
COMPOUNDS = {
    "German": ("Die Datenbankverbindung wird beim Start geprüft.", "Verbindung zur Datenbank"),
    "German, one word": ("Datenbankverbindung", "Verbindung zur Datenbank"),
    "German, one part": ("Die Fahrradkette wird mit der Bürste gereinigt.", "Kette"),
    "German, apart": ("Die Verbindung zur Datenbank wird geprüft.", "Datenbankverbindung"),
    "German, with a joint": ("Der Aufbau der Verbindung ist langsam.", "Verbindungsaufbau"),
    "German, three parts": ("Das Schloss an der Tür zum Keller ist neu.", "Kellertürschloss"),
    "Dutch": ("De fietsketting wordt met een borstel schoongemaakt.", "ketting van de fiets"),
    "Dutch, apart": ("Het wachtwoord van de beheerder is geheim.", "beheerderswachtwoord"),
    "Swedish": ("Databasanslutningen kontrolleras när den startar.", "anslutning till databasen"),
    "Danish, apart": ("Nøglen til kælderen ligger på bordet.", "kældernøgle"),
    "Norwegian": ("Sykkelkjedet må smøres og det er lett.", "kjede på sykkel"),
    "Finnish": ("Tietokantayhteys tarkistetaan, kun se on auki.", "yhteys tietokantaan"),
}
CASES = FORMS | {f"compound in {name}": case for name, case in COMPOUNDS.items()}


@pytest.mark.parametrize(("text", "task"), CASES.values(), ids=CASES)
def test_another_form_of_a_word_finds_it(project, text, task):
    project.write({**ENGLISH, "a.md": f"# 1\n\n{text}\n"})
    reply = project.api.route(task)
    assert ids(reply) == ["a.md#1"]
    assert f"3: {text[:6]}" in reply.text
    assert "In no document" not in reply.text
    assert "do not seem" not in reply.text


def test_every_language_of_a_mixed_tree_is_searched(project):
    project.write({f"{number}.md": f"# 1\n\n{text}\n" for number, (text, _) in enumerate(FORMS.values())})
    for number, (_, task) in enumerate(FORMS.values()):
        assert f"{number}.md#1" in ids(project.api.route(task)), task


def test_a_compound_of_two_words_leads_a_section_with_one(project):
    project.write(
        {
            "a.md": "# Start\n\nDie Datenbankverbindung wird beim Start von dem Dienst geprüft.\n",
            "b.md": "# Sicherung\n\nDie Datenbank wird in der Nacht von dem Dienst gesichert.\n",
            "c.md": "# Netz\n\nDie Verbindung wird nach einer Stunde von dem Dienst getrennt.\n",
        }
    )
    assert ids(project.api.route("Verbindung zur Datenbank"))[0] == "a.md#start"
    assert ids(project.api.route("Datenbank"))[0] == "b.md#sicherung"
    assert 'In no document: "Kennwort"' in project.api.route("Kennwort der Datenbank").text


@pytest.mark.parametrize(
    ("text", "task"),
    [
        ("Renew the passport with the corn.", "port"),
        ("Put the key on the board.", "keyboard"),
        ("Renew passport", "port"),
        ("Der Preis ist für die Katze und den Hund.", "Reis"),
        ("कल", "काल"),  # A vowel sign makes another word.
    ],
)
def test_a_different_word_is_not_found(project, text, task):
    project.write({"a.md": f"# 1\n\n{text}\n"})
    assert ids(project.api.route(task)) == []


QUESTIONS = {
    "Korean": ("삭제하려면 어떻게 해야 하나요?", "복구", "복구하려면 어떻게 해야 하나요", "이거 어떻게 해야 하나요?"),
    "German": (
        "Was soll ich tun, wenn es hängt?",
        "Sicherung",
        "Was soll ich für die Sicherung tun?",
        "Was soll ich tun?",
    ),
}


@pytest.mark.parametrize(("question", "subject", "task", "prompt"), QUESTIONS.values(), ids=QUESTIONS)
def test_the_words_of_a_question_are_no_subject(project, question, subject, task, prompt):
    project.write({"faq.md": f"# FAQ\n\n## {question}\n\n112\n", "a.md": f"# {subject}\n\n42\n"})
    assert ids(project.api.route(task))[0] == f"a.md#{subject.lower()}"
    assert project.hook("UserPromptSubmit", prompt=prompt) == {}
