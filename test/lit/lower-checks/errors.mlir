// RUN: cute-opt %s --cute-lower-checks --split-input-file --verify-diagnostics

func.func private @cute_check(i1)

func.func @too_few_operands(%ok: i1) {
  // expected-error @below {{a call of cute_check needs an i1, four i64 and a 'message'}}
  func.call @cute_check(%ok) {message = "no"} : (i1) -> ()
  return
}

// -----

func.func private @cute_host_fail()

func.func @name_is_taken(%ok: i1) {
  // expected-error @below {{this needs the function 'cute_host_fail', but that name is taken}}
  cf.assert %ok, "no"
  return
}
