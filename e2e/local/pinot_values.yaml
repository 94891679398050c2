# What the segment builder of Apache Pinot 1.5.1 stored for these inputs, with continueOnError and in UTC, spelt as
# `query -o json` spells it. A case that goes on past Pinot's value is a deliberate difference: Segmentry's, and why.

# A field, and its cases: [the input as JSON text, Pinot's value].
conversions:
  int:
    field: {dataType: INT}
    cases:
      - ['7', 7]
      - ['-7.9', -7]
      - ['"7"', 7]
      - ['" 7 "', 7]
      - ['"+7"', 7]
      - ['"007"', 7]
      - ['"1.0"', -2147483648, 1, as pandas writes ids]
      - ['"1e3"', -2147483648, null, unconvertible]
      - ['1e3', 1000]
      - ['2147483648', -2147483648, null, out of range]
      - ['9007199254740993', 1, null, out of range]
      - ['1e19', 2147483647, null, out of range]
      - ['"x"', -2147483648, null, unconvertible]
      - ['""', -2147483648, null, unconvertible]
      - ['true', 1]
      - ['[7]', 7]
      - ['[]', -2147483648]
      - ['[1,2]', -2147483648, null, unconvertible]
      - ['null', -2147483648]
  long:
    field: {dataType: LONG}
    cases:
      - ['7', 7]
      - ['-7.9', -7]
      - ['"7"', 7]
      - ['" 7 "', 7]
      - ['"+7"', 7]
      - ['"007"', 7]
      - ['"1.0"', -9223372036854775808, 1, as pandas writes ids]
      - ['"1e3"', -9223372036854775808, null, unconvertible]
      - ['1e3', 1000]
      - ['2147483648', 2147483648]
      - ['9007199254740993', 9007199254740993]
      - ['1e19', 9223372036854775807, null, out of range]
      - ['"x"', -9223372036854775808, null, unconvertible]
      - ['""', -9223372036854775808, null, unconvertible]
      - ['true', 1]
      - ['[7]', 7]
      - ['[]', -9223372036854775808]
      - ['[1,2]', -9223372036854775808, null, unconvertible]
      - ['null', -9223372036854775808]
  float:
    field: {dataType: FLOAT}
    cases:
      - ['0.1', 0.1]
      - ['7', 7.0]
      - ['"0.1"', 0.1]
      - ['" 2.5 "', 2.5]
      - ['16777217', 16777216.0]
      - ['-0.0', 0.0]
      - ['"NaN"', "-Infinity"]
      - ['"Infinity"', "Infinity"]
      - ['"-Infinity"', "-Infinity"]
      - ['"inf"', "-Infinity", null, unconvertible]
      - ['"1.5f"', 1.5, null, Java syntax]
      - ['"1,5"', "-Infinity", null, unconvertible]
      - ['1e39', "Infinity", null, out of range]
      - ['1e-50', 0.0]
      - ['"x"', "-Infinity", null, unconvertible]
      - ['true', 1.0]
      - ['null', "-Infinity"]
  double:
    field: {dataType: DOUBLE}
    cases:
      - ['0.1', 0.1]
      - ['7', 7.0]
      - ['"0.1"', 0.1]
      - ['" 2.5 "', 2.5]
      - ['16777217', 16777217.0]
      - ['9007199254740993', 9007199254740992.0]
      - ['-0.0', 0.0]
      - ['"NaN"', "-Infinity"]
      - ['"Infinity"', "Infinity"]
      - ['"-Infinity"', "-Infinity"]
      - ['"inf"', "-Infinity", null, unconvertible]
      - ['"1.5f"', 1.5, null, Java syntax]
      - ['"1,5"', "-Infinity", null, unconvertible]
      - ['1e39', 1.0e+39]
      - ['1e-50', 1.0e-50]
      - ['"x"', "-Infinity", null, unconvertible]
      - ['true', 1.0]
      - ['null', "-Infinity"]
  decimal:
    field: {dataType: BIG_DECIMAL}
    cases:
      - ['"1.50"', "1.5"]
      - ['1.50', "1.5"]
      - ['100', "100"]
      - ['"100"', "100"]
      - ['"1e3"', "1000"]
      - ['"0.00"', "0"]
      - ['"-0.10"', "-0.1"]
      - ['"12345678901234567890.123456789"', "12345678901234567890.123456789"]
      - ['12345678901234567890.123456789', "12345678901234567000", "12345678901234567890.123456789", digits kept]
      - ['"x"', "0", null, unconvertible]
      - ['true', "1"]
      - ['null', "0"]
  decimal_zeros:
    field: {dataType: BIG_DECIMAL, allowTrailingZeros: true}
    cases:
      - ['"1.50"', "1.50"]
      - ['"100"', "100"]
      - ['"0.00"', "0.00"]
  boolean:
    field: {dataType: BOOLEAN}
    cases:
      - ['true', true]
      - ['false', false]
      - ['"TRUE"', true]
      - ['" true "', true]
      - ['"1"', true]
      - ['"0"', false]
      - ['"yes"', false, true, a word for true is true]
      - ['""', false]
      - ['2', true]
      - ['0', false]
      - ['0.5', true]
      - ['null', false]
  timestamp:
    field: {dataType: TIMESTAMP}
    cases:
      - ['1767225600123', 1767225600123]
      - ['"1767225600123"', 1767225600123]
      - ['1767225600123.9', 1767225600123]
      - ['5', 0, 5, any number is a time]
      - ['"2026-01-01 00:00:01"', 1767225601000]
      - ['"2026-01-01 00:00:01.5"', 1767225601500]
      - ['"2026-01-01 00:00:01.123456789"', 1767225601123]
      - ['"2026-1-2 3:04:05"', 1767323045000]
      - ['"2026-01-01T00:00:01Z"', 1767225601000]
      - ['"2026-01-01T01:00:01+01:00"', 1767225601000]
      - ['"2026-01-01T00:00:01"', 1767225601000]
      - ['"2026-01-01T00:01"', 1767225660000]
      - ['"2026-01-01"', 1767225600000]
      - ['"1969-12-31 23:59:59.999"', -1]
      - ['"20260101"', 20260101]
      - ['"01/02/2026"', 0, null, unconvertible]
      - ['true', 0, null, unconvertible]
      - ['null', 0]
  string:
    field: {dataType: STRING}
    cases:
      - ['"plain"', "plain"]
      - ['""', ""]
      - ['" pad "', " pad "]
      - ['"null"', "null"]
      - ['"é😀"', "é😀"]
      - ['"a\u0000b"', "a"]
      - ['7', "7"]
      - ['1500.00', "1500.0"]
      - ['0.1', "0.1"]
      - ['1e10', "1.0E10"]
      - ['1e-5', "1.0E-5"]
      - ['12345678.5', "1.23456785E7"]
      - ['-0.0', "-0.0"]
      - ['12345678901234567890', "12345678901234567890"]
      - ['true', "true"]
      - ['["a"]', "a"]
      - ['[]', "null"]
      - ['["a","b"]', "null", null, unconvertible]
      - ['{"a":1}', "1", "{\"a\":1}", an object becomes JSON]
      - ['null', "null"]
  json:
    field: {dataType: JSON}
    cases:
      - ['{"b":1,"a":[1,2.50,null]}', "{\"b\":1,\"a\":[1,2.5,null]}", "{\"b\":1,\"a\":[1,2.50,null]}", digits kept]
      - ['"{ \"a\": 1 }"', "{\"a\":1}"]
      - ['"plain"', "\"plain\""]
      - ['"7"', "7"]
      - ['7', "7"]
      - ['true', "true"]
      - ['[1,2]', "[1,2]"]
      - ['[1]', "[1]"]
      - ['[]', "[]"]
      - ['{}', "{}"]
      - ['[{"a":1},{"a":2}]', "[{\"a\":1},{\"a\":2}]"]
      - ['{"s":"é\n"}', "{\"s\":\"é\\n\"}"]
      - ['""', "", "\"\"", always valid JSON]
      - ['null', "null"]
  bytes:
    field: {dataType: BYTES}
    cases:
      - ['"CAFE"', "cafe"]
      - ['"cafe"', "cafe"]
      - ['""', ""]
      - ['"abc"', "", null, unconvertible]
      - ['"xyz"', "", null, unconvertible]
      - ['1', "", null, unconvertible]
      - ['null', ""]
  ints:
    field: {dataType: INT, singleValueField: false}
    cases:
      - ['[1,2]', [1, 2]]
      - ['[2,2,1]', [2, 2, 1]]
      - ['7', [7]]
      - ['["1",2.5]', [-2147483648], [1, 2], each element converts alone]
      - ['[]', [-2147483648]]
      - ['[1,null,2]', [1, 2]]
      - ['[null]', [-2147483648]]
      - ['[1,"x"]', [-2147483648], null, unconvertible]
      - ['"1;2"', [-2147483648], null, unconvertible]
      - ['null', [-2147483648]]
  longs:
    field: {dataType: LONG, singleValueField: false}
    cases:
      - ['[1,9007199254740993]', [1, 9007199254740993]]
      - ['null', [-9223372036854775808]]
  floats:
    field: {dataType: FLOAT, singleValueField: false}
    cases:
      - ['[0.1,2.5]', [0.1, 2.5]]
      - ['["NaN","1"]', [1.0]]
      - ['null', ["-Infinity"]]
  doubles:
    field: {dataType: DOUBLE, singleValueField: false}
    cases:
      - ['[0.1,-0.0]', [0.1, 0.0]]
      - ['null', ["-Infinity"]]
  booleans:
    field: {dataType: BOOLEAN, singleValueField: false}
    cases:
      - ['[true,false]', [true, false]]
      - ['["true","no"]', [true, false]]
      - ['null', [false]]
  timestamps:
    field: {dataType: TIMESTAMP, singleValueField: false}
    cases:
      - ['["2026-01-01 00:00:01","1767225600123"]', [1767225601000, 1767225600123]]
      - ['null', [0]]
  strings:
    field: {dataType: STRING, singleValueField: false, maxLength: 3}
    cases:
      - ['["a","abcdef",""]', ["a", "abc", ""]]
      - ['"a;b"', ["a;b"]]
      - ['[1,2]', ["1", "2"]]
      - ['[]', ["nul"], ["null"], a default is not cut]
      - ['null', ["nul"], ["null"], a default is not cut]
  byte_lists:
    field: {dataType: BYTES, singleValueField: false}
    cases:
      - ['["ca","fe01"]', ["ca", "fe01"]]
      - ['null', [""]]
  metric_int:
    field: {dataType: INT, fieldType: METRIC}
    cases:
      - ['null', 0]
  metric_long:
    field: {dataType: LONG, fieldType: METRIC}
    cases:
      - ['null', 0]
  metric_float:
    field: {dataType: FLOAT, fieldType: METRIC}
    cases:
      - ['null', 0.0]
  metric_double:
    field: {dataType: DOUBLE, fieldType: METRIC}
    cases:
      - ['null', 0.0]
  metric_big_decimal:
    field: {dataType: BIG_DECIMAL, fieldType: METRIC}
    cases:
      - ['null', "0"]
  metric_bytes:
    field: {dataType: BYTES, fieldType: METRIC}
    cases:
      - ['null', ""]
  default_int:
    field: {dataType: INT, defaultNullValue: -1}
    cases:
      - ['null', -1]
  default_long:
    field: {dataType: LONG, defaultNullValue: "42"}
    cases:
      - ['null', 42]
  default_float:
    field: {dataType: FLOAT, defaultNullValue: 0.1}
    cases:
      - ['null', 0.1]
  default_double:
    field: {dataType: DOUBLE, defaultNullValue: "2.5"}
    cases:
      - ['null', 2.5]
  default_decimal:
    field: {dataType: BIG_DECIMAL, defaultNullValue: "1.50"}
    cases:
      - ['null', "1.50"]
  default_boolean:
    field: {dataType: BOOLEAN, defaultNullValue: true}
    cases:
      - ['null', true]
  default_timestamp:
    field: {dataType: TIMESTAMP, defaultNullValue: "2026-01-01 00:00:00"}
    cases:
      - ['null', 1767225600000]
  default_string:
    field: {dataType: STRING, defaultNullValue: "n/a"}
    cases:
      - ['null', "n/a"]
  default_empty:
    field: {dataType: STRING, defaultNullValue: ""}
    cases:
      - ['null', ""]
  default_number:
    field: {dataType: STRING, defaultNullValue: 5}
    cases:
      - ['null', "5"]
  default_json:
    field: {dataType: JSON, defaultNullValue: "{}"}
    cases:
      - ['null', "{}"]
  default_bytes:
    field: {dataType: BYTES, defaultNullValue: "cafe"}
    cases:
      - ['null', "cafe"]
  default_list:
    field: {dataType: STRING, singleValueField: false, defaultNullValue: "none"}
    cases:
      - ['null', ["none"]]
      - ['[]', ["none"]]
  default_too_long:
    field: {dataType: STRING, maxLength: 2}
    cases:
      - ['null', "nu", "null", a default is not cut]
  trim:
    field: {dataType: STRING, maxLength: 3}
    cases:
      - ['"abc"', "abc"]
      - ['"abcd"', "abc"]
      - ['"éééé"', "ééé"]
      - ['"a😀b"', "a😀"]
      - ['"ab😀"', "ab?", "ab", no half character]
      - ['12345', "123"]
  no_action:
    field: {dataType: STRING, maxLength: 3, maxLengthExceedStrategy: NO_ACTION}
    cases:
      - ['"abcd"', "abcd"]
      - ['"a\u0000b"', "a"]
  substitute:
    field: {dataType: STRING, maxLength: 3, maxLengthExceedStrategy: SUBSTITUTE_DEFAULT_VALUE, defaultNullValue: "?"}
    cases:
      - ['"abc"', "abc"]
      - ['"abcd"', "?"]
      - ['"a\u0000b"', "?"]
  json_long:
    field: {dataType: JSON, maxLength: 5}
    cases:
      - ['{"a":"long"}', "{\"a\":\"long\"}"]
  json_trim:
    field: {dataType: JSON, maxLength: 5, maxLengthExceedStrategy: TRIM_LENGTH}
    cases:
      - ['{"a":"long"}', "{\"a\":"]
  json_substitute:
    field: {dataType: JSON, maxLength: 5, maxLengthExceedStrategy: SUBSTITUTE_DEFAULT_VALUE}
    cases:
      - ['{"a":"long"}', "null"]
  bytes_long:
    field: {dataType: BYTES, maxLength: 2}
    cases:
      - ['"010203"', "010203"]
  bytes_trim:
    field: {dataType: BYTES, maxLength: 2, maxLengthExceedStrategy: TRIM_LENGTH}
    cases:
      - ['"0102"', "0102"]
      - ['"010203"', "0102"]
  bytes_substitute:
    field: {dataType: BYTES, maxLength: 2, maxLengthExceedStrategy: SUBSTITUTE_DEFAULT_VALUE}
    cases:
      - ['"010203"', ""]

rows:
  - a: 7
    b: 2
    x: 2.5
    "n": "12"
    s: " It's a,b,,c "
    w: "Hello"
    t: 1767229323456
    d: 20454
    day: "2026-01-01 01:02:03"
    iso: "2026-01-01T01:02:03.456Z"
    o: {"id": 5, "name": "Ann", "tags": ["x", "y"], "p": 1.5, "in": {"k": true}}
    j: "{\"k\":[4,5]}"
    items: [{"id": 1}, {"id": 2}]
  - a: -7
    b: 0
    x: -0.5
    "n": "1.5"
    s: ""
    w: "Straße"
    t: -1
    d: -1
    day: "2026-03-29 02:30:00"
    iso: "2026-07-01T01:02:03.004+02:00"
    o: {"id": "6", "name": null, "tags": []}
    j: "not json"
    items: []
  - {}

# [the column's type, its transform, Pinot's value for each of `rows`].
transforms:
  - [DOUBLE, "a + b", [9.0, -7.0, "-Infinity"]]
  - [DOUBLE, "a - x", [4.5, -6.5, "-Infinity"]]
  - [DOUBLE, "a * x", [17.5, 3.5, "-Infinity"]]
  - [DOUBLE, "a / b", [3.5, "-Infinity", "-Infinity"]]
  - [DOUBLE, "a % 4", [3.0, -3.0, "-Infinity"]]
  - [DOUBLE, "a + n", [19.0, -5.5, "-Infinity"]]
  - [DOUBLE, "plus(a, 1)", [8.0, -6.0, "-Infinity"]]
  - [DOUBLE, "mod(x, 2)", [0.5, -0.5, "-Infinity"]]
  - [DOUBLE, "least(a, x)", [2.5, -7.0, "-Infinity"]]
  - [DOUBLE, "greatest(a, x)", [7.0, -0.5, "-Infinity"]]
  - [DOUBLE, "power(a, 2)", [49.0, 49.0, "-Infinity"]]
  - [DOUBLE, "abs(x)", [2.5, 0.5, "-Infinity"]]
  - [DOUBLE, "ceil(x)", [3.0, 0.0, "-Infinity"]]
  - [DOUBLE, "floor(x)", [2.0, -1.0, "-Infinity"]]
  - [DOUBLE, "sqrt(a)", [2.6457513110645907, "-Infinity", "-Infinity"]]
  - [DOUBLE, "exp(b)", [7.38905609893065, 1.0, "-Infinity"]]
  - [DOUBLE, "ln(a)", [1.9459101490553132, "-Infinity", "-Infinity"]]
  - [DOUBLE, "log10(a)", [0.8450980400142568, "-Infinity", "-Infinity"]]
  - [DOUBLE, "roundDecimal(x)", [3.0, 0.0, "-Infinity"],
     [3.0, -1.0, "-Infinity"], halves round away from zero]
  - [DOUBLE, "roundDecimal(a / 3, 2)", [2.33, -2.33, "-Infinity"]]
  - [DOUBLE, "1.5", [1.5, 1.5, 1.5]]
  - [DOUBLE, "jsonPathDouble(o, '$.p')", [1.5, "-Infinity", "-Infinity"]]
  - [DOUBLE, "jsonPathDouble(o, '$.p', -1)", [1.5, -1.0, -1.0]]
  - [LONG, "a + 1", [8, -6, -9223372036854775808]]
  - [LONG, "a / 2", [3, -3, -9223372036854775808]]
  - [LONG, "42", [42, 42, 42]]
  - [LONG, "round(t, 1000)", [1767229323000, 0, -9223372036854775808]]
  - [LONG, "cast(x AS LONG)", [2, 0, -9223372036854775808]]
  - [LONG, "cast(n AS LONG)", [12, 1, -9223372036854775808]]
  - [LONG, "coalesce(a, 0)", [7, -7, 0]]
  - [STRING, "a + 1", ["8.0", "-6.0", "null"],
     ["8", "-6", "null"], whole numbers stay whole]
  - [STRING, "a * b", ["14.0", "-0.0", "null"],
     ["14", "0", "null"], whole numbers stay whole]
  - [STRING, "abs(a)", ["7.0", "7.0", "null"],
     ["7", "7", "null"], whole numbers stay whole]
  - [STRING, "'It''s'", ["It's", "It's", "It's"]]
  - [STRING, "cast(a AS STRING)", ["7", "-7", "null"]]
  - [STRING, "CASE WHEN a > 0 THEN 'up' ELSE 'down' END", ["up", "down", "down"]]
  - [STRING, "a > b", ["true", "false", "null"]]
  - [BOOLEAN, "a > b", [true, false, false]]
  - [BOOLEAN, "a = 7", [true, false, false]]
  - [BOOLEAN, "a != 7", [false, true, false]]
  - [BOOLEAN, "w = 'Hello'", [false, false, false],
     [true, false, false], text compares as text]
  - [BOOLEAN, "a >= 7 AND b < 5", [true, false, false]]
  - [BOOLEAN, "a > 7 OR b = 0", [false, true, false]]
  - [BOOLEAN, "NOT (a = 7)", [false, true, false]]
  - [BOOLEAN, "a BETWEEN 1 AND 7", [true, false, false]]
  - [BOOLEAN, "w LIKE 'H%'", [true, false, false]]
  - [BOOLEAN, "w LIKE 'h%'", [true, false, false],
     [false, false, false], LIKE is case-sensitive]
  - [BOOLEAN, "a IS NULL", [false, false, true]]
  - [BOOLEAN, "a IS NOT NULL", [true, true, false]]
  - [BOOLEAN, "startsWith(w, 'He')", [true, false, false]]
  - [BOOLEAN, "endsWith(w, 'e')", [false, true, false]]
  - [BOOLEAN, "contains(s, ',')", [true, false, false]]
  - [BOOLEAN, "regexpLike(w, 'l+')", [true, false, false]]
  - [BOOLEAN, "jsonPathExists(o, '$.name')", [true, false, false]]
  - [STRING, "lower(w)", ["hello", "straße", "null"]]
  - [STRING, "upper(w)", ["HELLO", "STRASSE", "null"]]
  - [STRING, "trim(s)", ["It's a,b,,c", "", "null"]]
  - [STRING, "ltrim(s)", ["It's a,b,,c ", "", "null"]]
  - [STRING, "rtrim(s)", [" It's a,b,,c", "", "null"]]
  - [STRING, "reverse(w)", ["olleH", "eßartS", "null"]]
  - [STRING, "concat(w, n)", ["Hello12", "Straße1.5", "null"]]
  - [STRING, "concat(w, n, '-')", ["Hello-12", "Straße-1.5", "null"]]
  - [STRING, "concat(w, a, '-')", ["Hello-7", "Straße--7", "null"]]
  - [STRING, "concat(w, x, '-')", ["Hello-2.5", "Straße--0.5", "null"]]
  - [STRING, "replace(s, ',', ';')", [" It's a;b;;c ", "", "null"]]
  - [STRING, "remove(s, ',')", [" It's abc ", "", "null"]]
  - [STRING, "substr(w, 1)", ["ello", "traße", "null"]]
  - [STRING, "substr(w, 1, 3)", ["el", "tr", "null"]]
  - [STRING, "substr(w, 1, -1)", ["ello", "traße", "null"]]
  - [STRING, "substr(w, 2, 50)", ["llo", "raße", "null"]]
  - [STRING, "substring(w, 2)", ["ello", "traße", "null"]]
  - [STRING, "substring(w, 2, 3)", ["ell", "tra", "null"]]
  - [STRING, "lpad(w, 8, 'xy')", ["xyxHello", "xyStraße", "null"]]
  - [STRING, "rpad(w, 8, 'xy')", ["Helloxyx", "Straßexy", "null"]]
  - [STRING, "lpad(w, 2, 'x')", ["Hello", "Straße", "null"]]
  - [STRING, "splitPart(s, ',', 1)", ["b", "null", "null"]]
  - [STRING, "splitPart(s, ',', 2)", ["c ", "null", "null"]]
  - [STRING, "splitPart(s, ',', 9)", ["null", "null", "null"]]
  - [STRING, "splitPart(s, ',', -1)", ["c ", "null", "null"]]
  - [STRING, "regexpExtract(w, '(l+)(o)', 2)", ["o", "", "null"]]
  - [STRING, "regexpExtract(w, 'l+')", ["ll", "", "null"]]
  - [STRING, "regexpExtract(w, 'l+', 0, 'none')", ["ll", "none", "null"]]
  - [STRING, "regexpReplace(w, '(l+)', '<$1>')", ["He<ll>o", "Straße", "null"]]
  - [STRING, "regexpReplace(w, '(l+)', '$1x')", ["Hellxo", "Straße", "null"]]
  - [STRING, "UP_PER(w)", ["HELLO", "STRASSE", "null"]]
  - [STRING, "lower(\"w\")", ["hello", "straße", "null"]]
  - [INT, "length(w)", [5, 6, -2147483648]]
  - [INT, "strpos(w, 'l')", [2, -1, -2147483648]]
  - [INT, "strcmp(w, 'Hello')", [0, 11, -2147483648],
     [0, 1, -2147483648], only the sign]
  - [INT, "arrayLength(split(s, ','))", [3, 0, -2147483648]]
  - [BYTES, "toUtf8(w)", ["48656c6c6f", "53747261c39f65", ""]]
  - ["STRING[]", "split(s, ',')", [[" It's a", "b", "c "], ["null"], ["null"]]]
  - [LONG, "toEpochSeconds(t)", [1767229323, 0, -9223372036854775808]]
  - [LONG, "toEpochMinutes(t)", [29453822, 0, -9223372036854775808]]
  - [LONG, "toEpochHours(t)", [490897, 0, -9223372036854775808]]
  - [LONG, "toEpochDays(t)", [20454, 0, -9223372036854775808]]
  - [LONG, "toEpochMinutesRounded(t, 10)", [29453820, 0, -9223372036854775808]]
  - [LONG, "toEpochHoursBucket(t, 6)", [81816, 0, -9223372036854775808]]
  - [LONG, "fromEpochSeconds(d)", [20454000, -1000, -9223372036854775808]]
  - [LONG, "fromEpochMinutes(d)", [1227240000, -60000, -9223372036854775808]]
  - [LONG, "fromEpochHours(d)", [73634400000, -3600000, -9223372036854775808]]
  - [LONG, "fromEpochDays(d)", [1767225600000, -86400000, -9223372036854775808]]
  - [LONG, "fromEpochDaysBucket(d, 2)", [3534451200000, -172800000, -9223372036854775808]]
  - [LONG, "fromDateTime(\"day\", 'yyyy-MM-dd HH:mm:ss')", [1767229323000, 1774751400000, -9223372036854775808]]
  - [LONG, "fromDateTime(\"day\", 'yyyy-MM-dd HH:mm:ss', 'Europe/Paris')", [1767225723000, -9223372036854775808, -9223372036854775808],
     [1767225723000, 1774747800000, -9223372036854775808], a skipped hour moves forward]
  - [LONG, "fromDateTime(iso, 'yyyy-MM-dd''T''HH:mm:ss.SSSZ')", [1767229323456, 1782860523004, -9223372036854775808]]
  - [LONG, "fromDateTime(iso, 'yyyy-MM-dd''T''HH:mm:ss.SSS''Z''')", [1767229323456, -9223372036854775808, -9223372036854775808],
     [1767229323456, null, -9223372036854775808], unconvertible]
  - [LONG, "fromDateTime(w, 'yyyy', 'UTC', -1)", [-1, -1, -9223372036854775808]]
  - [LONG, "fromDateTime('1/2/26', 'M/d/yy')", [1767312000000, 1767312000000, 1767312000000]]
  - [LONG, "fromDateTime('2026-01-01 00:00:00.5', 'yyyy-MM-dd HH:mm:ss.SSS')", [1767225600500, 1767225600500, 1767225600500]]
  - [LONG, "fromIso8601(iso)", [1767229323456, 1782860523004, -9223372036854775808]]
  - [LONG, "dateTrunc('day', t)", [1767225600000, -86400000, -9223372036854775808]]
  - [LONG, "dateTrunc('WEEK', t)", [1766966400000, -259200000, -9223372036854775808]]
  - [LONG, "dateTrunc('month', t)", [1767225600000, -2678400000, -9223372036854775808]]
  - [LONG, "dateTrunc('quarter', t)", [1767225600000, -7948800000, -9223372036854775808]]
  - [LONG, "dateTrunc('month', d, 'DAYS')", [20454, -31, -9223372036854775808]]
  - [LONG, "dateTrunc('day', t, 'MILLISECONDS', 'Asia/Tokyo', 'SECONDS')", [1767193200, -32400, -9223372036854775808]]
  - [LONG, "dateTimeConvert(t, '1:MILLISECONDS:EPOCH', '1:SECONDS:EPOCH', '15:MINUTES')", [1767229200, 0, -9223372036854775808]]
  - [TIMESTAMP, "fromEpochDays(d)", [1767225600000, -86400000, 0]]
  - [TIMESTAMP, "toTimestamp(t)", [1767229323456, -1, 0]]
  - [STRING, "toDateTime(t, 'yyyy-MM-dd HH:mm:ss.SSS')", ["2026-01-01 01:02:03.456", "1969-12-31 23:59:59.999", "null"]]
  - [STRING, "toDateTime(t, 'EEE d MMM yy, h:mm a', 'America/New_York')", ["Wed 31 Dec 25, 8:02 PM", "Wed 31 Dec 69, 6:59 PM", "null"]]
  - [STRING, "toDateTime(t, 'yyyy-MM-dd''T''HH:mmZZ', 'Asia/Kolkata')", ["2026-01-01T06:32+05:30", "1970-01-01T05:29+05:30", "null"]]
  - [STRING, "toDateTime(t, 'yyyy-DDD')", ["2026-001", "1969-365", "null"]]
  - [STRING, "toDateTime(t, 'yyyy-D')", ["2026-1", "1969-365", "null"]]
  - [STRING, "dateTimeConvert(t, '1:MILLISECONDS:EPOCH', '1:DAYS:SIMPLE_DATE_FORMAT:yyyyMMdd', '1:DAYS')", ["20260101", "19691231", "null"]]
  - [INT, "year(t)", [2026, 1969, -2147483648]]
  - [INT, "quarter(t)", [1, 4, -2147483648]]
  - [INT, "month(t)", [1, 12, -2147483648]]
  - [INT, "week(t)", [1, 1, -2147483648]]
  - [INT, "dayOfMonth(t)", [1, 31, -2147483648]]
  - [INT, "dayOfYear(t)", [1, 365, -2147483648]]
  - [INT, "dayOfWeek(t)", [4, 3, -2147483648]]
  - [INT, "hour(t)", [1, 23, -2147483648]]
  - [INT, "hour(t, 'Asia/Tokyo')", [10, 8, -2147483648]]
  - [INT, "minute(t)", [2, 59, -2147483648]]
  - [INT, "second(t)", [3, 59, -2147483648]]
  - [INT, "millisecond(t)", [456, 999, -2147483648]]
  - [STRING, "jsonFormat(o)", ["{\"id\":5,\"name\":\"Ann\",\"tags\":[\"x\",\"y\"],\"p\":1.5,\"in\":{\"k\":true}}", "{\"id\":\"6\",\"name\":null,\"tags\":[]}", "null"]]
  - [STRING, "jsonFormat(w)", ["\"Hello\"", "\"Straße\"", "null"]]
  - [STRING, "jsonFormat(items)", ["[{\"id\":1},{\"id\":2}]", "[]", "null"]]
  - [STRING, "jsonPath(o, '$.name')", ["Ann", "null", "null"]]
  - [STRING, "jsonPathString(o, '$.name')", ["Ann", "null", "null"]]
  - [STRING, "jsonPathString(o, '$.name', 'none')", ["Ann", "none", "none"]]
  - [STRING, "jsonPathString(o, '$.tags[1]')", ["y", "null", "null"]]
  - [STRING, "jsonPathString(o, '$.tags[-1]')", ["y", "null", "null"]]
  - [STRING, "jsonPathString(o, '$.tags')", ["[\"x\",\"y\"]", "[]", "null"]]
  - [STRING, "jsonPathString(o, '$.in')", ["{\"k\":true}", "null", "null"]]
  - [STRING, "jsonPathString(o, '$[''in''].k')", ["true", "null", "null"]]
  - [STRING, "jsonPathString(o, '$.p')", ["1.5", "null", "null"]]
  - [STRING, "jsonPathString(j, '$.k[0]')", ["4", "null", "null"],
     ["4", null, "null"], unconvertible]
  - [JSON, "jsonFormat(o)", ["{\"id\":5,\"name\":\"Ann\",\"tags\":[\"x\",\"y\"],\"p\":1.5,\"in\":{\"k\":true}}", "{\"id\":\"6\",\"name\":null,\"tags\":[]}", "null"]]
  - [LONG, "jsonPathLong(o, '$.id')", [5, 6, -9223372036854775808]]
  - [LONG, "jsonPathLong(o, '$.p')", [1, -9223372036854775808, -9223372036854775808]]
  - [LONG, "jsonPathLong(j, '$.k[1]', -1)", [5, -1, -1]]
  - ["INT[]", "jsonPathArray(items, '$[*].id')", [[1, 2], [-2147483648], [-2147483648]]]
  - ["INT[]", "jsonPathArray(j, '$.k')", [[4, 5], [-2147483648], [-2147483648]],
     [[4, 5], null, [-2147483648]], unconvertible]
  - ["INT[]", "jsonPathArray(items, '$..id')", [[1, 2], [-2147483648], [-2147483648]]]
  - ["STRING[]", "jsonPathArray(o, '$.tags')", [["x", "y"], ["null"], ["null"]]]
  - ["STRING[]", "jsonPathArrayDefaultEmpty(o, '$.tags')", [["x", "y"], ["null"], ["null"]]]
