// Declares cute_rule_NAME for each op that has a rule.
#ifndef CUTE_DIALECT_RULES_H
#define CUTE_DIALECT_RULES_H

#include "dialect/op.h"

#include "dialect/rules.inc"

#endif
