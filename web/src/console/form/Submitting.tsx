/** A form that ends in a job, and marks the fields that the server refuses. */

import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { Faults } from "../controls";
import { useAction } from "../loading";
import { FaultList, faultsOf, type Form } from "./faults";

interface Props {
  form: Form;
  send: () => Promise<void>;
  children: (busy: boolean, faults: ComponentChildren) => ComponentChildren;
}

export function Submitting({ form, send, children }: Props) {
  const action = useAction();
  const sent = useRef<Form>(undefined);
  const faults = faultsOf(action.error, sent.current, form);
  return (
    <form
      // A browser cannot point to a fault in a part that is folded away, and would refuse in silence.
      onInvalidCapture={({ target }) => (target as Element).closest("details")?.setAttribute("open", "")}
      onSubmit={(event) => {
        event.preventDefault();
        sent.current = form;
        action.run(send);
      }}
    >
      <Faults.Provider value={faults}>
        {children(action.busy, <FaultList faults={faults} error={action.error} />)}
      </Faults.Provider>
    </form>
  );
}
