package permit

defaults := {"read": "allow", "write": "ask", "critical": "ask"}

rulings := {"off": "refuse permission", "ask": "ask permission", "allow": "execute permission"}

safe_verbs := {"read", "list", "get", "search", "describe"}

money_words := {"refund", "payout", "transfer", "charge", "pay", "withdraw"}

decide(call) := "refuse forbidden" if {
	data.agents[call.agent].forbids[call.tool]
} else := "refuse forbidden" if {
	data.agents[call.agent].connectors[data.tools[call.tool].connector]
} else := rulings[data.tools[call.tool].state] if {
	true
} else := rulings[defaults[data.tools[call.tool].level]] if {
	true
} else := "execute safe_verb" if {
	safe_verbs[split(call.tool, ".")[1]]
} else := "execute autonomous" if {
	data.agents[call.agent].autonomy == "autonomous"
	not money_words[split(call.tool, ".")[1]]
} else := "ask signature"

one := decide(input)

many := [decide(call) | some call in input]

problems contains name if {
	some name, tool in data.tools
	not defaults[tool.level]
}

problems contains name if {
	some name, tool in data.tools
	tool.state
	not rulings[tool.state]
}

problems contains name if {
	some agent in data.agents
	some name, _ in agent.forbids
	not data.tools[name]
}
