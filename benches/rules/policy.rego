package permit

defaults := {"read": "execute permission", "write": "ask permission"}

holds(rule, args) if {
	rule.kind == "amount"
	args.amount >= rule.min
	args.amount <= rule.max
	args.currency in rule.currencies
}

holds(rule, args) if {
	rule.kind == "branch"
	glob.match(rule.glob, null, args.branch)
}

holds(rule, args) if {
	rule.kind == "path"
	startswith(args.path, rule.folder)
	not contains(args.path, "..")
}

holds(rule, args) if {
	rule.kind == "mail"
	some address in args.to
	not endswith(lower(address), rule.domain)
}

decide(call) := answer if {
	states := {rule.state | some rule in data.rules[call.tool]; holds(rule, call.args)}
	answer := strictest(states, data.levels[call.tool])
}

strictest(states, _) := "refuse rule" if {
	states.off
} else := "ask rule" if {
	states.ask
} else := "execute rule" if {
	states.allow
}

strictest(states, level) := defaults[level] if count(states) == 0

many := [decide(call) | some call in input]
