import { useMutation } from "@tanstack/react-query";
import { type ComponentProps, type ReactNode, useId, useRef } from "react";
import { newIdempotencyKey } from "../api/client";
import { ErrorNote } from "./Note";

export type Submission = {
  /** A field's value, or "" if there is none. */
  field: (name: string) => string;
  /** Stays the same until a submission succeeds, so that sending it again does nothing twice. */
  header: { "Idempotency-Key": string };
  form: HTMLFormElement;
};

type Props = {
  submitLabel: string;
  onSubmit: (submission: Submission) => Promise<unknown>;
  onCancel?: () => void;
  tone?: "primary" | "danger" | "plain";
  children: ReactNode;
};

/** A form that shows the server's refusal, and keeps what was typed. */
export function Form({ submitLabel, onSubmit, onCancel, tone = "primary", children }: Props) {
  const key = useRef(newIdempotencyKey());
  const submit = useMutation({
    mutationFn: async (form: HTMLFormElement) => {
      const data = new FormData(form);
      await onSubmit({
        field: (name) => String(data.get(name) ?? ""),
        header: { "Idempotency-Key": key.current },
        form,
      });
      key.current = newIdempotencyKey();
    },
  });
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        submit.mutate(event.currentTarget);
      }}
    >
      {children}
      <ErrorNote error={submit.error} />
      <div className="form-actions">
        {onCancel && (
          <button type="button" className="button" onClick={onCancel}>
            Cancel
          </button>
        )}
        <button type="submit" className={`button ${tone}`} disabled={submit.isPending}>
          {submitLabel}
        </button>
      </div>
    </form>
  );
}

type Labelled = { label: string; hint?: string };
type ControlProps = { id: string; className: string; "aria-describedby"?: string };

function Field({ label, hint, control }: Labelled & { control: (props: ControlProps) => ReactNode }) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {control({ id, className: "input", "aria-describedby": hint && `${id}-hint` })}
      {hint && (
        <p id={`${id}-hint`} className="hint">
          {hint}
        </p>
      )}
    </div>
  );
}

export const TextField = ({ label, hint, ...input }: Labelled & ComponentProps<"input">) => (
  <Field label={label} hint={hint} control={(props) => <input autoComplete="off" {...props} {...input} />} />
);

export const TextAreaField = ({ label, hint, ...area }: Labelled & ComponentProps<"textarea">) => (
  <Field label={label} hint={hint} control={(props) => <textarea {...props} {...area} />} />
);

export const SelectField = ({ label, hint, ...select }: Labelled & ComponentProps<"select">) => (
  <Field label={label} hint={hint} control={(props) => <select {...props} {...select} />} />
);
