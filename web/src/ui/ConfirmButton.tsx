import { type ReactNode, useState } from "react";
import { Dialog } from "./Dialog";
import { Form } from "./Form";

type Props = {
  label: string;
  question: string;
  consequence: string;
  onConfirm: () => Promise<unknown>;
  icon: ReactNode;
};

/** A button that asks before it acts. */
export function ConfirmButton({ label, question, consequence, onConfirm, icon }: Props) {
  const [isAsking, setAsking] = useState(false);
  const close = () => setAsking(false);
  return (
    <>
      <button type="button" className="button" onClick={() => setAsking(true)}>
        {icon} {label}
      </button>
      {isAsking && (
        <Dialog title={question} onClose={close}>
          <Form submitLabel={label} tone="danger" onCancel={close} onSubmit={() => onConfirm().then(close)}>
            <p>{consequence}</p>
          </Form>
        </Dialog>
      )}
    </>
  );
}
