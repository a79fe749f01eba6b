package evaluators

type ratio struct{ tables }
