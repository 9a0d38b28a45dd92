"""The greetings that may stand around a prompt. Both Python and polars read these patterns."""

_HELLO = (
    "hi|hello|hey|hiya|howdy|greetings|dear|good (?:morning|afternoon|evening|day)|¡?hola|buenos días"
    "|bonjour|hallo|guten (?:tag|morgen)|ciao|olá|привет|здравствуйте|안녕하세요"
)
_ADDRESSEE = "there|all|everyone|team|friend|assistant|ai|bot|chatgpt|claude|gemini"
_THIS = "(?:this|the following)(?: (?:one|problem|question))?"
_SMALL_TALK = (
    f"(?:(?:can|could|would) you (?:please )?|i need (?:some |your )?)?help(?: me)?(?: with {_THIS})?"
    f"|(?:i have a |here(?:['’]s| is) a )?(?:quick )?question|i(?:['’]m| am) stuck(?: on {_THIS})?"
    "|(?:i )?hope you(?:['’]re| are)(?: doing)? well|how are you(?: today)?|excuse me|sorry to bother you"
)
_THANKS = (
    "(?:(?:many )?thanks|thank you|thx)(?: (?:a lot|so much|very much|for (?:your|the) help|in advance))*"
    "|cheers|(?:best |kind )?regards|have a (?:nice|good|great) day|any help (?:is|would be) appreciated"
    "|please help|answer:|¡?(?:muchas )?gracias|merci(?: beaucoup)?|danke|vielen dank|grazie|obrigad[oa]"
    "|спасибо|감사합니다|ขอบคุณ(?:ครับ|ค่ะ)?"
)
# These scripts need no space or mark around a greeting.
_UNSPACED_HELLO = "你好|您好|请问|こんにちは|สวัสดี(?:ครับ|ค่ะ)?"
_UNSPACED_THANKS = "谢谢|ありがとうございます|よろしくお願いします"
_MARK = r"[,.!?:，。！？：、\n]"

OPENING = (
    rf"(?i)^\s*(?:(?:{_HELLO})(?: (?:{_ADDRESSEE}))?(?:{_MARK}+| -)\s+|(?:hi|hey|please),?\s+"
    rf"|(?:{_SMALL_TALK}){_MARK}+\s+|(?:q|problem):\s+|(?:{_UNSPACED_HELLO}){_MARK}*\s*)+"
).replace(" ", r"\s+")
CLOSING = rf"(?i)(?:(?: (?:{_THANKS})|{_UNSPACED_THANKS})[,.!。！]*(?:\s*[🙏🙂😊])?)+\s*$".replace(
    " ", r"\s+"
)
