"""What participants read, unless the experiment has its own words."""

CONSENT = (
    "You will see pictures and answer with a key or by touch. We store your answers and their times, but not your "
    "network address. Taking part is voluntary, and you may stop at any time by closing this page."
)
TEXTS = {
    "agree": "I agree",
    "decline": "I do not agree",
    "declined": "You have declined to take part, and no answer of yours was stored. You may close this page.",
    "back": "Back",
    "next": "Continue",
    "loading": "Loading the pictures...",
    "load_failed": "Some pictures could not be loaded. Check your connection, and reload this page.",
    "card": (
        "Hold a bank card against the screen, its long side level. "
        "Move the slider until the box is as tall as the card, then sit {distance} cm away."
    ),
    "card_unmoved": "You have not moved the slider. If the box matches the card, continue.",
    "too_small": "The pictures need more room than this window has.",
    "fullscreen": "Use the full screen",
    "turn": "Turning your device gives them more.",
    "nearer": "You can go on like this if you move nearer, to {distance} cm from the screen.",
    "moved": "I am {distance} cm away",
    "other_screen": "If they still do not fit, the study cannot go on here. Please use a larger screen.",
    "zoomed": "The page is zoomed in. Please zoom out again.",
    "ready": "The pictures fit now. Please stay {distance} cm from the screen.",
    "practice": "First, some practice.",
    "begin": "The practice is over. The real trials begin now.",
    "progress": "{trial} / {trials}",
    "rest": "Take a rest. Continue when you are ready.",
    "countdown": "You can go on in {time}.",
    "early": "Please answer once the picture has gone.",
    "catch": "To show that you are paying attention, answer: {answer}",
    "confidence": "How sure are you?",
    "unsure": "guessing",
    "sure": "certain",
    "bar": "Next bar",
    "done": "Done",
    "touch": "Tap a bar to choose it, and turn it with the buttons.",
    "unturned": "You have turned no bar. If they all match, choose Done again.",
    "saving": "Saving your answers. Please keep this page open...",
    "finish": "Finish",
    "offline": "No connection. Keep this page open: your answers are kept, and will be sent.",
    "refused": "Your answers can no longer be saved, so the study has stopped. Please tell the researcher.",
    "other_tab": "This study is now open in another tab. Go on there, or reload this page to go on here.",
    "no_storage": (
        "This study keeps your place in your browser, which does not allow that. "
        "Allow cookies and site data for this page and reload it, or use another browser."
    ),
    "resume": "Someone has begun this study in this browser. If that was you, continue.",
    "afresh": "Start as a new participant",
}

_SAY = "A picture will appear briefly. Then say what it showed, as quickly and accurately as you can: "
_RATE = "A picture will appear briefly. Then rate it: "
_TURN = "Turn each black bar until it looks as tilted as the same bar in the picture. "
INSTRUCTIONS = {
    "choice": _SAY + "press {left_key} for {left} or {right_key} for {right}, or click the word.",
    "category": _SAY + "click the word, or press the key shown under it.",
    "rating": _RATE + "click a number, or choose it with the arrow keys and press Enter.",
    "adjustment": _TURN
    + (
        "Choose a bar with the up and down arrows. "
        "{keys[0]} and {keys[1]} turn it counter-clockwise, by a large and a small step; "
        "{keys[2]} and {keys[3]} turn it clockwise, by a small and a large one. "
        "Press Enter when all bars match. You can also use the buttons."
    ),
}
TOUCH_INSTRUCTIONS = {
    "choice": _SAY + "tap {left} or {right}.",
    "category": _SAY + "tap the word.",
    "rating": _RATE + "tap a number.",
    "adjustment": _TURN
    + (
        "Tap a bar to choose it: a white dot marks it. "
        "The \u21ba buttons turn it counter-clockwise and the \u21bb buttons clockwise, by a large or a small step. "
        "Tap Done when all bars match."
    ),
}
