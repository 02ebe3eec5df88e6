package permit

test_cases[index] if {
	some index, case in data.cases
	decide(case) == case.expect
}
