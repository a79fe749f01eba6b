package sql

var inCode = SparkForm{InCode: true}

func asIs(template string) SparkForm     { return SparkForm{Template: template} }
func onText(template string) SparkForm   { return SparkForm{Template: template, ArgType: "VARCHAR"} }
func onDouble(template string) SparkForm { return SparkForm{Template: template, ArgType: "DOUBLE"} }
func onTime(template string) SparkForm   { return SparkForm{Template: template, ArgType: "TIMESTAMP"} }

// functionTable is keyed by names, with spaces between them. It has every aggregate
// of DuckDB's, and those other functions of which something is known.
var functionTable = map[string]Function{
	// Aggregates that merge.
	"count count_star":        {Kind: Aggregate, Meaning: Count, Merges: true, Secrecy: Hides, ZeroOverNoRows: true, Spark: inCode},
	"count_if countif":        {Kind: Aggregate, Meaning: CountIf, Merges: true, ZeroOverNoRows: true},
	"sum":                     {Kind: Aggregate, Meaning: Sum, Merges: true, Secrecy: HidesNumbers, OrderSensitive: true, Spark: inCode},
	"fsum kahan_sum sumkahan": {Kind: Aggregate, Meaning: Sum, Merges: true, Secrecy: HidesNumbers, OrderSensitive: true},
	"avg mean favg":           {Kind: Aggregate, Meaning: Mean, Merges: true, Secrecy: HidesNumbers, OrderSensitive: true},
	"min":                     {Kind: Aggregate, Meaning: Least, Merges: true, PicksOne: true, Spark: asIs("min(%s)")},
	"max":                     {Kind: Aggregate, Meaning: Greatest, Merges: true, PicksOne: true, Spark: asIs("max(%s)")},
	"bool_and":                {Kind: Aggregate, Meaning: Least, Merges: true, Spark: asIs("bool_and(%s)")},
	"bool_or":                 {Kind: Aggregate, Meaning: Greatest, Merges: true, Spark: asIs("bool_or(%s)")},

	// Aggregates that merge as sums of powers and products.
	"stddev stddev_samp": {Kind: Aggregate, Merges: true, OrderSensitive: true, Spark: onDouble("stddev_samp(%s)")},
	"stddev_pop":         {Kind: Aggregate, Merges: true, OrderSensitive: true, Spark: onDouble("stddev_pop(%s)")},
	"variance var_samp":  {Kind: Aggregate, Merges: true, OrderSensitive: true, Spark: onDouble("var_samp(%s)")},
	"var_pop":            {Kind: Aggregate, Merges: true, OrderSensitive: true, Spark: onDouble("var_pop(%s)")},
	"regr_count":         {Kind: Aggregate, Merges: true, OrderSensitive: true, ZeroOverNoRows: true},

	"sem corr covar_pop covar_samp regr_intercept regr_r2 regr_slope": {Kind: Aggregate, Merges: true, OrderSensitive: true},
	"regr_avgx regr_avgy regr_sxx regr_sxy regr_syy":                  {Kind: Aggregate, Merges: true, OrderSensitive: true},

	// Aggregates that don't merge.
	"approx_count_distinct":  {Kind: Aggregate, Meaning: Count, Secrecy: Hides, ZeroOverNoRows: true},
	"sum_no_overflow":        {Kind: Aggregate, Meaning: Sum, Secrecy: HidesNumbers, OrderSensitive: true},
	"geomean geometric_mean": {Kind: Aggregate, Meaning: GeometricMean},
	"weighted_avg wavg":      {Kind: Aggregate, Meaning: WeightedMean},
	"median":                 {Kind: Aggregate, Meaning: Median, PicksOne: true, Spark: inCode},
	"quantile_cont":          {Kind: Aggregate, Meaning: Quantile, PicksOne: true, Spark: inCode},
	"quantile quantile_disc": {Kind: Aggregate, Meaning: Quantile, PicksOne: true},
	"list array_agg":         {Kind: Aggregate, Meaning: GathersList, OrderSensitive: true},

	"any_value arbitrary first last mode arg_min arg_max min_by max_by":             {Kind: Aggregate, OrderSensitive: true, PicksOne: true},
	"argmin argmax arg_min_null arg_max_null arg_min_nulls_last arg_max_nulls_last": {Kind: Aggregate, OrderSensitive: true},
	"kurtosis kurtosis_pop product skewness":                                        {Kind: Aggregate, OrderSensitive: true},
	"approx_quantile string_agg group_concat listagg":                               {Kind: Aggregate, OrderSensitive: true},
	"approx_top_k entropy histogram histogram_exact mad reservoir_quantile":         {Kind: Aggregate},
	"bit_and bit_or bit_xor bitstring_agg":                                          {Kind: Aggregate},
	"json_group_array json_group_object json_group_structure":                       {Kind: Aggregate},

	// Windows.
	"lag lead first_value last_value nth_value":                               {Kind: Window, PicksOne: true},
	"row_number rank dense_rank rank_dense percent_rank cume_dist ntile fill": {Kind: Window},

	// Numbers.
	"+":                             {Meaning: Add, Secrecy: HandsOnNumbers, Spark: inCode},
	"-":                             {Meaning: Subtract, Secrecy: HandsOnNumbers, Spark: inCode},
	"*":                             {Meaning: Multiply, Secrecy: HandsOnNumbers, Spark: inCode},
	"/":                             {Meaning: Divide, Secrecy: HandsOnNumbers, Spark: inCode},
	"add":                           {Meaning: Add, Secrecy: HandsOnNumbers},
	"subtract":                      {Meaning: Subtract, Secrecy: HandsOnNumbers},
	"multiply":                      {Meaning: Multiply, Secrecy: HandsOnNumbers},
	"//":                            {Meaning: Divide, Spark: inCode},
	"divide fdiv":                   {Meaning: Divide},
	"% mod":                         {Spark: inCode},
	"exp pow power ** ^":            {Meaning: Power},
	"ln log log2 log10":             {Meaning: Logarithm},
	"round":                         {Meaning: Round, NearItsArgument: true, Secrecy: HandsOnNumbers, Spark: inCode},
	"abs":                           {NearItsArgument: true, Secrecy: HandsOnNumbers, Spark: inCode},
	"floor ceil ceiling":            {NearItsArgument: true, Spark: inCode},
	"nullif":                        {NearItsArgument: true, Secrecy: HandsOnBesideZero, Spark: inCode},
	"greatest least":                {NearItsArgument: true, Spark: inCode},
	"round_even roundbankers trunc": {NearItsArgument: true},
	"isnan":                         {Spark: onDouble("(abs(%s) = double('NaN'))")},
	"isinf":                         {Spark: onDouble("(abs(%s) = double('Infinity'))")},
	"isfinite":                      {Spark: onDouble("(abs(%s) < double('Infinity'))")},

	// Text.
	"lower upper trim":                   {Secrecy: HandsOnAlone, Spark: inCode},
	"lcase ucase ltrim rtrim":            {Spark: inCode},
	"concat left right substring substr": {Spark: inCode},
	"~~ !~~ ~~* !~~*":                    {Spark: inCode},
	"regexp_matches regexp_full_match":   {Spark: inCode},
	"||":                                 {Spark: onText("concat(%s, %s)")},
	"length len char_length":             {Spark: onText("length(%s)")},
	"strlen":                             {Spark: onText("octet_length(%s)")},
	"replace":                            {Spark: onText("replace(%s, %s, %s)")},
	"contains":                           {Spark: onText("contains(%s, %s)")},
	"starts_with prefix ^@":              {Spark: onText("startswith(%s, %s)")},
	"ends_with suffix":                   {Spark: onText("endswith(%s, %s)")},

	// Times.
	"date_trunc datetrunc date_part datepart date_diff datediff": {Spark: inCode},
	"make_timestamp strftime epoch epoch_us":                     {Spark: inCode},

	"year":            {Spark: onTime("year(%s)")},
	"quarter":         {Spark: onTime("quarter(%s)")},
	"month":           {Spark: onTime("month(%s)")},
	"week weekofyear": {Spark: onTime("weekofyear(%s)")},
	"day dayofmonth":  {Spark: onTime("day(%s)")},
	"dayofyear":       {Spark: onTime("dayofyear(%s)")},
	"dayofweek":       {Spark: onTime("(dayofweek(%s) - 1)")},
	"isodow":          {Spark: onTime("(weekday(%s) + 1)")},
	"hour":            {Spark: onTime("hour(%s)")},
	"minute":          {Spark: onTime("minute(%s)")},
	"second":          {Spark: onTime("second(%s)")},

	// The clock.
	"now get_current_timestamp transaction_timestamp": {Clock: ClockInstant},
	"pg_conf_load_time pg_postmaster_start_time":      {Clock: ClockInstant},
	"current_localtime":                               {Clock: ClockTime, Volatile: true},

	"current_timestamp":      {Clock: ClockInstant, Keyword: true},
	"today":                  {Clock: ClockDate},
	"current_date":           {Clock: ClockDate, Keyword: true},
	"current_localtimestamp": {Clock: ClockTimestamp},
	"localtimestamp":         {Clock: ClockTimestamp, Keyword: true},
	"current_time localtime": {Clock: ClockTime, Keyword: true},
	"ago":                    {Clock: ClockAgo},
	"age":                    {Clock: ClockAge},

	// Lists and structs.
	"list_value list_pack array_value":                            {Meaning: MakesList},
	"list_extract list_element array_extract":                     {Meaning: GivesItem},
	"list_first list_last list_min list_max list_any_value":       {Meaning: GivesItem},
	"list_transform array_transform list_apply array_apply apply": {Meaning: TransformsList, TakesLambda: true},
	"list_filter array_filter filter":                             {TakesLambda: true},
	"list_reduce array_reduce reduce":                             {TakesLambda: true},

	"list_aggregate list_aggr": {Meaning: AggregatesList},
	"struct_pack":              {Meaning: MakesStruct},
	"struct_extract":           {Meaning: GivesField},
	"row":                      {Secrecy: HandsOn},

	// What gives rows.
	"unnest":                {Meaning: Unnests, Generates: true, AllowedInFrom: true},
	"unlist":                {Meaning: Unnests},
	"range generate_series": {Generates: true, AllowedInFrom: true},
	"json_each json_tree":   {Generates: true},

	// The session and the machine.
	"current_catalog current_schema current_role current_user session_user user": {Keyword: true},
	"random uuid uuidv4 uuidv7 gen_random_uuid get_current_time":                 {Volatile: true},
	"stats getenv getvariable current_setting current_query json_serialize_plan": {Forbidden: true},
	"write_log sleep_ms setseed nextval":                                         {Forbidden: true},
}
