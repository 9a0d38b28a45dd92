from testbed.simulated_model import response_with

MARKUP = '</div><img src=x onerror="document.title=1"><b>bold</b> =1+1'
VAGUE = f"Feels right. {MARKUP}"
LONG = response_with(5) + " And so on." * 400 + " The very last word: zugzwang."
