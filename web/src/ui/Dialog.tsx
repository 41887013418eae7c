import "./dialog.css";
import { X } from "lucide-react";
import { type ReactNode, useLayoutEffect, useRef } from "react";
import { IconButton } from "./IconButton";

type Props = { title: string; onClose: () => void; children: ReactNode };

/** Open while it is mounted. The browser traps focus in it, and closes it on Escape. */
export function Modal({ title, onClose, children, isDrawer = false }: Props & { isDrawer?: boolean }) {
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>("[data-autofocus]")?.focus();
    // Closing it before it is removed gives the focus back.
    return () => dialog?.close();
  }, []);
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: Escape does what a click on the backdrop does
    <dialog
      ref={ref}
      className={isDrawer ? "drawer" : "dialog"}
      aria-label={title}
      // React passes on the events of dialogs inside this one, too.
      onClose={({ target }) => target === ref.current && !ref.current.open && onClose()}
      // A stray click must not throw a form away, so only a drawer closes this way.
      onClick={({ target }) => isDrawer && target === ref.current && onClose()}
    >
      {children}
    </dialog>
  );
}

export function Dialog({ title, onClose, children }: Props) {
  return (
    <Modal title={title} onClose={onClose}>
      <header className="dialog-header">
        <h2 className="truncate">{title}</h2>
        <IconButton icon={X} label="Close" onClick={onClose} />
      </header>
      <div className="dialog-body">{children}</div>
    </Modal>
  );
}
