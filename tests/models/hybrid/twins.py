"""Options that a text encoder blurs, and exact matches must tell apart."""

TWINS = [
    ["water 1.5 l", "water 15 l", "water 5 l"],
    ["C", "C#", "C++"],
    ["+", "-", "×"],
    ["AB-1234", "AB-1243", "AB1234"],
    ["删除", "保存"],
    ["삭제", "저장"],
    ["[1]", "1", "(1)"],
    ["[]", "{}", "()"],
    ["Ok", "ok", "OK"],
    ["🛒", "🔔"],
]
