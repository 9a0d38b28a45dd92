"""The words of which greetings are made. An underscore stands for a space."""


def _phrases(text: str) -> frozenset[str]:
    return frozenset(phrase.replace("_", " ") for phrase in text.split())


HELLOS = _phrases(
    """hi hello hey heya hiya howdy greetings yo ahoy salutations dear good_morning good_afternoon
    good_evening good_day sup hullo aloha g'day hola buenos_días buenos_dias buenas_tardes buenas_noches
    buenas bonjour bonsoir salut coucou hallo guten_tag guten_morgen guten_abend servus moin ciao
    buongiorno buonasera salve olá oi bom_dia boa_tarde boa_noite hoi goedemorgen hej hei cześć
    dzień_dobry witam ahoj merhaba selam halo selamat_pagi xin_chào chào habari jambo γεια_σας γεια
    привет здравствуйте здравствуй добрый_день доброе_утро добрый_вечер привіт вітаю доброго_дня مرحبا
    مرحبًا أهلا السلام_عليكم سلام שלום नमस्ते नमस्कार নমস্কার namaste 안녕하세요 안녕 你好 您好 你们好
    大家好 早上好 下午好 晚上好 嗨 哈喽 哈囉 嘿 こんにちは こんばんは おはようございます おはよう
    はじめまして お疲れ様です สวัสดี หวัดดี"""
)
_THANKS = _phrases(
    """thanks thank_you thankyou thx tia cheers regards gracias saludos merci danke vielen_dank grazie
    obrigado obrigada bedankt dank_je tack takk kiitos dziękuję dzięki děkuji teşekkürler
    teşekkür_ederim terima_kasih cảm_ơn asante ευχαριστώ спасибо благодарю дякую شكرا شكرًا ممنون תודה
    धन्यवाद शुक्रिया ধন্যবাদ 감사합니다 고맙습니다 谢谢 謝謝 多谢 感谢 感謝 辛苦了 ありがとうございます
    ありがとう ขอบคุณ"""
)
_PLEASES = _phrases(
    """please pls plz kindly excuse_me por_favor s'il_vous_plaît s'il_te_plaît svp bitte per_favore
    alsjeblieft proszę lütfen tolong vui_lòng tafadhali παρακαλώ пожалуйста будь_ласка من_فضلك لطفا
    בבקשה कृपया 부탁합니다 부탁드립니다 请问 請問 请 請 麻烦你 麻烦 拜托 お願いします お願いいたします
    すみません กรุณา รบกวน ครับ ค่ะ คะ"""
)
REQUESTS = _phrases("can_you could_you")
# Any of these makes a clause polite, if all its other words are fillers.
CUES = _phrases(
    """help helping assist assistance question problem query puzzle riddle task exercise homework favor
    favour request stuck solve answer solution appreciate appreciated grateful wondering curious sorry
    apologies pardon hope okay ok so alright well um hmm btw by_the_way how_are_you how's_it_going
    what's_up how_is_it_going morning afternoon evening bye goodbye take_care hoping wondered here_it_is
    here_you_go try_this check_this_out the_following new_here nice_to_meet_you challenge brainteaser
    teaser q prompt guidance advice one_for_you one_more another_one here_goes good_luck best_wishes
    sincerely have_a_nice_day have_a_great_day have_a_good_day any_ideas let_me_know figure_this_out
    work_this_out take_a_look ayuda ayudar ayudarme ayudas ayúdame pregunta problema disculpa cómo_estás
    qué_tal aide aider m'aider problème excusez hilfe helfen hilf frage aufgabe entschuldigung
    wie_geht's aiuto aiutarmi domanda ajuda ajudar pergunta tudo_bem помоги помогите помочь подскажи
    подскажите вопрос задача задачу извините как_дела 질문 도와주세요 帮忙 帮我 幫我 帮帮我 帮助 问题
    問題 请教 不好意思 打扰 質問 教えてください 助けてください ช่วย คำถาม สอบถาม ถาม"""
)
_FILLERS = _phrases(
    """i i'm im i've i'd i'll me my we us our you your you're it it's this that here here's there there's a
    an the some any one another to for with on in of if and is are am was be been would will can could
    may might do doing going have has had got get need needed want like love just really very much many
    so lot lots ton million bunch advance again all out up at about quick quickly little small big
    simple following below next ask asking bother bothering trying try give hand mind possible able
    greatly great good fine nice kind best warm day today tonight having finds message time look take
    moment minute sec second something math maths working work friend friends everyone everybody folks
    guys team mate buddy pal sir madam assistant ai bot chatbot model chatgpt gpt claude gemini copilot
    but now then first also as always anyway happy glad pleased see meet talk chat week weekend weather
    lovely wonderful awesome amazing beautiful things everything treating trust hear from by bit ya u ur
    pretty found came across saw read consider carefully tackle handle crack answering solving figure
    figuring trouble struggling confused tricky interesting fun random silly dumb today's class school
    dude bro man partner folk fellow helper helpful colleague people yours muchas mil de antemano tengo
    una un con esto este esta puedes podrías puede necesito rápida amigo todos beaucoup d'avance j'ai
    une petite avec ce ceci cette peux pouvez tu vous moi à tous ich habe hab eine kurze kannst können
    du sie mir bei dabei dieser diesem voraus schön sehr zusammen mille ho puoi muito tenho uma pode
    você com isso у меня есть мне с этим этой можешь можете ты вы заранее большое всем решить 你 您 我
    有 一个 一個 个 这个 這個 这道题 下面的 以下 一下 能 可以 想 问 解答 回答 解决 看看 非常 的 了 吗 嗎
    呀 啊 啦 よろしく どうも が あります です 次の を ちょっと หน่อย นะ มาก ขอ มี ด้วย ล่วงหน้า 있습니다
    있어요"""
)
# As a clause of one word, these are more likely the subject of the prompt than a courtesy.
TOPICS = _phrases(
    """hope challenge puzzle riddle teaser brainteaser advice guidance assistance favor favour request
    homework curious grateful stuck afternoon evening"""
)
MANNERS = _phrases("quick quickly simple small little big fun silly dumb kind nice warm carefully")

BARE = HELLOS | _THANKS | _PLEASES
"""These may come with no punctuation between them and the prompt."""
VOCABULARY = BARE | REQUESTS | CUES | _FILLERS
